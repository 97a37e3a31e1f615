"""Memory under steady load with model swaps, then under a backlog: python -m tests.faults.soak"""

import json
import os
import re
import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path

import click
import psutil

from fraudstream.broker import local_broker
from fraudstream.context import Context
from fraudstream.signals import stop_on_signals
from streams import topics
from tests.faults.load import Load, prepare
from tests.homes import Home, eventually

CARDS = 4000
RETENTION_DAYS = 40
TICK_S = 0.25
FLAT = 1.10
"""How far above its early level a service's memory may end, or peak under the long backlog."""


class Soak:
    def __init__(self, home, file):
        self._kafka, self._store = home.context.kafka(), home.context.store
        self._ledger = home.context.ledger(self._store.schema())
        self.load = Load(home, file, 8)
        self._copies = set()
        names = ("scorer", "monitor", "trainer")
        self.services = dict(zip(names, home.serve(*names), strict=True))

    def memory_mb(self):
        """Without mapped files, whose pages the kernel may drop, which would hide a leak."""
        assert all(each.poll() is None for each in self.services.values()), "a service ended"
        held = {name: psutil.Process(p.pid).memory_info() for name, p in self.services.items()}
        return {name: (own.rss - own.shared) / 1e6 for name, own in held.items()}

    def steady(self, seconds, rate, swaps):
        """Memory at each tick. Each swap is to a version that was never loaded."""
        # A scorer that is still starting would pass the first swaps over.
        self.load.send(rate)
        self.load.flush()
        eventually(self._drained)
        samples, started, swapped = [], time.monotonic(), 0
        while (passed := time.monotonic() - started) < seconds:
            self.load.send(max(0, rate * passed - self.load.sent))
            if swapped < swaps * passed / seconds:
                manifest = self._store.manifest(f"v{1 + swapped % 2}")
                copy = self._store.add(manifest, self._store.files(manifest))
                self._store.promote(copy, "a swap", "the soak")
                self._copies.add(copy)
                swapped += 1
            samples.append(self.memory_mb())
            time.sleep(TICK_S)
        return samples

    def swaps_served(self, asked):
        """The last swap gets a moment to arrive."""
        deadline = time.monotonic() + 10
        while (
            served := len(self._copies & self._served())
        ) < asked and time.monotonic() < deadline:
            time.sleep(TICK_S)
        return served

    def _served(self):
        return set(re.findall(r"Now serving (v\d+)", self.services["scorer"].log.read_text()))

    def backlog(self, count):
        """Memory while the same processes, paused as it built up, work a backlog off."""
        for each in self.services.values():
            each.send_signal(signal.SIGSTOP)
        try:
            self.load.send(count)
            self.load.flush()
        finally:
            for each in self.services.values():
                each.send_signal(signal.SIGCONT)
        samples, deadline = [], time.monotonic() + 1800
        while not samples or not self._drained():
            assert time.monotonic() < deadline, "the backlog was not worked off"
            for _ in range(20):
                samples.append(self.memory_mb())
                time.sleep(TICK_S / 5)
        return samples

    def state_messages(self):
        where = topics.places(self._kafka, self._kafka.names.state)
        start, end = (topics.offsets(self._kafka, where, earliest=e) for e in (True, False))
        return {"written": sum(end.values()), "kept": sum(end.values()) - sum(start.values())}

    def _drained(self):
        kafka, names = self._kafka, self._kafka.names
        inputs = topics.places(kafka, names.transactions)
        if topics.group_offsets(kafka, names.scorer_group, inputs) != topics.offsets(kafka, inputs):
            return False
        ends = topics.offsets(kafka, topics.places(kafka, names.features))
        return ends.items() <= {(t, p): at for t, p, at in self._ledger.progress().offsets}.items()


def by_part(samples, name, parts, statistic):
    size = -(-len(samples) // parts)
    runs = (samples[start : start + size] for start in range(0, len(samples), size))
    return [round(statistic(sample[name] for sample in run)) for run in runs]


def failures(medians, short, peaks, served, swaps):
    """Any backlog fills the batches and the fetch buffers. A long one must take no more."""
    found = [f"Only {served} of {swaps} swaps were served."] if served < swaps else []
    for name, (_, early, _, late) in medians.items():
        if late > FLAT * early:
            found += [f"The {name} grew from {early} to {late} MB under steady load."]
        if (peak := max(peaks[name])) > FLAT * short[name]:
            found += [f"The {name} grew from {short[name]} to {peak} MB under the long backlog."]
    return found


def report(**figures):
    click.echo(json.dumps(figures))


@click.command(context_settings={"show_default": True})
@click.option("--minutes", default=20.0)
@click.option("--rate", default=2000, help="Transactions a second.")
@click.option("--swaps", default=100)
@click.option("--backlog", default=3_000_000)
def main(minutes, rate, swaps, backlog):
    """The first quarter fills the windows and the retention. The second is the early level."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with stop_on_signals(), tempfile.TemporaryDirectory(prefix="fraudstream-soak-") as name:
        folder, days = Path(name), int((60 * minutes * rate + 1.1 * backlog) / CARDS / 1.95) + 1
        settings = f'retention = "{RETENTION_DAYS}d"'
        file = prepare(Home(folder / "home"), folder, CARDS, days, 1, settings=settings)
        with (
            local_broker(folder / "home", Context(folder).cache) as address,
            Home(folder / "home", address) as home,
        ):
            soak = Soak(home, file)
            steady = soak.steady(60 * minutes, rate, swaps)
            medians = {name: by_part(steady, name, 4, statistics.median) for name in soak.services}
            served = soak.swaps_served(swaps)
            report(transactions=soak.load.sent, swaps_served=served, median_mb_by_quarter=medians)
            worked_off = soak.backlog(backlog // 10)
            short = {name: by_part(worked_off, name, 1, max)[0] for name in medians}
            report(transactions=soak.load.sent, peak_mb_under_a_tenth_of_the_backlog=short)
            worked_off = soak.backlog(backlog)
            peaks = {name: by_part(worked_off, name, 4, max) for name in medians}
            state = soak.state_messages()
            report(transactions=soak.load.sent, state_offsets=state, peak_mb_by_quarter=peaks)
    if found := failures(medians, short, peaks, served, swaps):
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
