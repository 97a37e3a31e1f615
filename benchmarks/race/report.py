"""The tables on stdout, and every single run in a JSON file."""

import json
import logging
import math
import statistics

log = logging.getLogger(__name__)


class Report:
    def __init__(self, path):
        self._path, self._runs = path, []

    def run(self, section, label, figures, settings=None):
        # JSON has no infinity: the latency of a transaction that got no decision is null.
        finite = {key: None if value == math.inf else value for key, value in figures.items()}
        self._runs.append({"section": section, "label": label, **finite, "settings": settings})
        self._path.write_text(json.dumps(self._runs, indent=1))
        if "rate" in figures:
            log.info("%s: %s a second", label, f"{figures['rate']:,.0f}")

    def title(self, text):
        print(f"\n{text}", flush=True)

    def rates(self, found, cap_s=None):
        print(f"  {'':<22}{'runs':>4}{'a second':>10}{'range':>22}{'CPU µs':>9}{'broker µs':>11}")
        for name, runs in found.items():
            rates = [run["rate"] for run in runs]
            span = f"{min(rates):,.0f} to {max(rates):,.0f}"
            line = f"  {name:<22}{len(runs):>4}{median(runs, 'rate'):>10,.0f}{span:>22}"
            for key, width in (("cpu_us", 9), ("broker_cpu_us", 11)):
                line += f"{median(runs, key):{width}.2f}" if key in runs[0] else " " * width
            if "wall_s" in runs[0]:
                line += f"   {median(runs, 'wall_s'):.1f} s in all"
            if (least := min(run.get("decided", run["of"]) for run in runs)) < runs[0]["of"]:
                line += f"   stopped after {cap_s:g} s, with at least {least:,} decided"
            print(line, flush=True)

    def latency(self, label, runs):
        cells = "".join(f"{key:>6}{median(runs, key):8.1f}" for key in ("p50", "p99", "max"))
        cells += "   p99 of each run: " + ", ".join(f"{run['p99']:.1f}" for run in runs)
        if undecided := max(run["undecided"] for run in runs):
            cells += f"   fell behind: {undecided:,} of {runs[0]['of']:,} undecided"
        print(f"  {label:<44}{cells}", flush=True)

    def ratio(self, figures, one, other, of="rate"):
        if one in figures and other in figures:
            print(f"  {of} of {one} / {other}: {figures[one] / figures[other]:.2f}", flush=True)


def median(runs, figure):
    return statistics.median(run[figure] for run in runs)
