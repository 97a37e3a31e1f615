"""Which heats each section runs, and the ratios that it works out from them."""

from collections import defaultdict
from dataclasses import dataclass

from benchmarks.race import load, pipeline
from benchmarks.race.backlog import work_off
from benchmarks.race.contenders import FRAMEWORKS, NAMES, OURS, OURS_DEFAULT, OWN, Lineup
from benchmarks.race.report import Report, median
from benchmarks.race.track import Track
from benchmarks.race.works import Works

PEER_CAP_S = 7.0
WARM_UP_S = 40
RATES = (2000, 20_000)
SWAP_EVERY_S = 1.0
IDLE_S = 60
LATENCY_CASES = (*map(str, RATES), "cards", "swaps", "idle")
MOST_REPEATS = 3
"""Of a latency, and of the sections that race no peer."""


@dataclass
class Race:
    track: Track
    works: Works
    lineup: Lineup
    report: Report
    only: tuple[str, ...]
    runs: int
    cases: tuple[str, ...]
    seconds: float

    def throughput(self):
        self.report.title("Throughput: creditcard.csv's day 2 three times over, on one partition")
        rates = self._backlogs("throughput", "reference", NAMES)
        best, best_own = _best(rates, FRAMEWORKS), _best(rates, [f + OWN for f in FRAMEWORKS])
        for ours, other in (
            (OURS, best),
            (OURS_DEFAULT, best),
            (OURS, best_own),
            (OURS, "loop"),
            (OURS, "loop" + OWN),
        ):
            self.report.ratio(rates, ours, other)

    def cards(self):
        self.report.title("Cards: the handbook's data with no merchant column, on 8 partitions")
        rates = self._backlogs("cards", "cards", (OURS, "bytewax", "quix"))
        self.report.ratio(rates, OURS, _best(rates, FRAMEWORKS))

    def latency(self):
        self.report.title(f"Latency in ms, over {self.seconds:g} s of evenly spaced sends")
        usual, heats, found = f"{OURS} at {RATES[0]:,}", {}, defaultdict(list)

        def steady(rate):
            return lambda heat: load.steady(heat, rate, self.seconds)

        def swapped(heat):
            swaps = load.swapping(heat.context.store, SWAP_EVERY_S)
            figures = load.steady(heat, RATES[0], self.seconds, swaps)
            assert len(figures["models"]) == 2, "the scorer never swapped"
            return figures

        def lone(heat):
            return load.lone(heat, IDLE_S)

        for rate in (rate for rate in RATES if str(rate) in self.cases):
            heats[f"the broker alone at {rate:,}"] = None, "reference", steady(rate), 1
            for name in self._chosen((OURS, "loop", *FRAMEWORKS)):
                repeats = 1 if name in ("loop", "faust") else MOST_REPEATS
                heats[f"{name} at {rate:,}"] = name, "reference", steady(rate), repeats
        ours = {
            "cards": (f"{usual}, cards and merchants", "merchants", steady(RATES[0]), MOST_REPEATS),
            "swaps": (f"{usual}, a swap a second", "reference", swapped, MOST_REPEATS),
            "idle": (f"{OURS}, one after {IDLE_S} s of none", "reference", lone, 1),
        }
        for case, (label, *how) in ours.items():
            if case in self.cases and self._chosen([OURS]):
                heats[label] = OURS, *how

        def run(name, work, measure):
            with self.track.heat(self.works[work]) as heat:
                if name:
                    heat.launch(self.lineup.command(name, "latency", heat.context))
                return measure(heat)

        # The JVM compiles its paths for small requests, and would otherwise do so in the heats.
        run(OURS, "merchants", lambda heat: load.steady(heat, RATES[0], WARM_UP_S))
        for turn in range(self.runs):
            for label, (name, work, measure, repeats) in heats.items():
                if turn < repeats:
                    found[label].append(run(name, work, measure))
                    settings = name and self.lineup.settings(name, "latency")
                    self.report.run("latency", label, found[label][-1], settings)
        for label, runs in found.items():
            self.report.latency(label, runs)
        p99 = _medians(found, "p99")
        for rate in RATES:
            best = _best(p99, [f"{name} at {rate:,}" for name in FRAMEWORKS], min)
            self.report.ratio(p99, f"{OURS} at {rate:,}", best, "p99")
        self.report.ratio(p99, f"{usual}, a swap a second", usual, "p99")

    def scaling(self):
        self.report.title("Scaling: cards and merchants, default recipe, on 8 partitions")
        found = defaultdict(list)
        for _ in range(min(self.runs, MOST_REPEATS)):
            for count, label in ((1, "one scorer"), (2, "two scorers")):
                with self.track.heat(self.works["merchants"]) as heat:
                    for _ in range(count):
                        heat.launch(self.lineup.command(OURS, "scaling", heat.context))
                    if count > 1:
                        heat.until(lambda heat=heat, count=count: heat.owners() == count)
                    found[label].append(work_off(self.track, heat))
                self.report.run("scaling", label, found[label][-1])
        self.report.rates(found)
        self.report.ratio(_medians(found, "cpu_us"), "two scorers", "one scorer", "CPU time")

    def pipeline(self):
        for name, title in (("reference", "the reference work"), ("merchants", "cards")):
            self.report.title(f"Pipeline: replay, scorer and monitor, each alone, on {title}")
            found = defaultdict(list)
            for _ in range(min(self.runs, MOST_REPEATS)):
                with self.track.heat(self.works[name]) as heat:
                    replayed, labels = pipeline.replay(heat)
                with self.track.heat(self.works[name]) as heat:
                    heat.launch(self.lineup.command(OURS, "pipeline", heat.context))
                    scored = work_off(self.track, heat)
                    watched = pipeline.monitor(heat, labels)
                for label, figures in (
                    ("replay", replayed),
                    ("scorer", scored),
                    ("monitor", watched),
                ):
                    found[label].append(figures)
                    self.report.run("pipeline", f"{label}, {name}", figures)
            self.report.rates(found)
            for label in ("replay", "monitor"):
                self.report.ratio(_medians(found, "rate"), label, "scorer")
                whole = {label: found[label][0]["of"] / median(found[label], "wall_s")}
                self.report.ratio(_medians(found, "rate") | whole, label, "scorer", "rate in all")

    def _chosen(self, names):
        return [name for name in names if name in self.only or not self.only]

    def _backlogs(self, section, work, names):
        found = defaultdict(list)
        for turn in range(self.runs):
            for name in self._chosen(names)[:: -1 if turn % 2 else 1]:
                if turn and name.removesuffix(OWN) == "faust" and not self.only:
                    continue  # It is too far behind for another run to bear on a ratio.
                capped = name.removesuffix(OWN) in FRAMEWORKS
                with self.track.heat(self.works["default" if name == OURS_DEFAULT else work]) as h:
                    h.launch(self.lineup.command(name, section, h.context))
                    found[name].append(work_off(self.track, h, PEER_CAP_S if capped else None))
                self.report.run(section, name, found[name][-1], self.lineup.settings(name, section))
        self.report.rates(found, PEER_CAP_S)
        return _medians(found, "rate")


def _medians(found, figure):
    return {name: median(runs, figure) for name, runs in found.items()}


def _best(figures, names, choose=max):
    return choose((name for name in names if name in figures), key=figures.get, default=None)
