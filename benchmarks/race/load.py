"""Timing each transaction, from when it was due to be sent to its committed decision's receipt."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from threading import Event

import numpy as np

from benchmarks.race.track import HEAD

TICK_S = 0.0005
"""The sender wakes no more often than this, and sends all that is due."""
SETTLE_S = 1.0
"""The load runs for this long before it is timed."""
DRAIN_S = 2.0
"""How long a contender may take after the last send. Past that, it has fallen behind."""


class Load:
    """A light sender and receiver: messages are encoded before, and parsed afterwards.

    In a heat with no contender, it receives the transactions themselves.
    """

    def __init__(self, heat):
        # The linger counts as latency. With none, the load's requests would take a core.
        self._heat, self._producer = heat, heat.producer(**{"linger.ms": 1})
        self._due, self._records, self._arrivals = [], [], []
        self._direct, self.stopping = not heat.services, Event()

    def receive(self):
        topic = self._heat.names.transactions if self._direct else self._heat.names.decisions
        with self._heat.reader(topic, **{"enable.partition.eof": False}) as consumer:
            while not self.stopping.is_set():
                if (first := consumer.poll(0.1)) is not None:
                    batch = [first, *consumer.consume(10_000, 0)]
                    self._arrivals += [time.monotonic()] * len(batch)
                    self._records += batch

    def offer(self, count, rate):
        """Send the next `count` transactions, evenly spaced. Returns their places in the input."""
        first, start, sent = len(self._due), time.monotonic() + 0.01, 0
        assert first + count <= len(self._heat.work.values), "the work has too few transactions"
        self._due += (start + np.arange(count) / rate).tolist()
        woken = start - TICK_S
        while sent < count:
            woken = max(start + sent / rate, woken + TICK_S)
            time.sleep(max(0, woken - time.monotonic()))
            due = min(count, int((time.monotonic() - start) * rate) + 1)
            self._heat.produce(self._producer, first + sent, first + due)
            sent = due
        return np.arange(first, first + count)

    def drain(self, most_s=None):
        deadline = time.monotonic() + (most_s or np.inf)
        self._heat.until(
            lambda: len(self._records) >= len(self._due) or time.monotonic() > deadline, 0.05
        )

    def milliseconds(self):
        """Each transaction's latency, infinite where no decision came, and the models named."""
        if self._direct:
            return (np.array(self._arrivals) - self._due) * 1000, set()
        rows, _, models = self._heat.check(self._records)
        arrived = np.full(len(self._due), np.inf)
        arrived[rows] = self._arrivals
        return (arrived - self._due) * 1000, models


@contextmanager
def loading(heat):
    """A load whose head the heat's contender has decided."""
    load = Load(heat)
    with ThreadPoolExecutor(1) as pool:
        receiver = pool.submit(load.receive)
        try:
            load.offer(HEAD, 1e6)
            load.drain()
            yield load
        finally:
            load.stopping.set()
        receiver.result()


def steady(heat, rate, seconds, meanwhile=None):
    """`meanwhile` is a context that is open during the load."""
    with loading(heat) as load, meanwhile or nullcontext():
        before_s = time.process_time()
        rows = load.offer(int(rate * (SETTLE_S + seconds)), rate)[int(rate * SETTLE_S) :]
        cores = (time.process_time() - before_s) / (SETTLE_S + seconds)
        load.drain(DRAIN_S)
    milliseconds, models = load.milliseconds()
    return _figures(milliseconds[rows]) | {"models": sorted(models), "load_cores": cores}


def lone(heat, idle_s):
    with loading(heat) as load:
        time.sleep(idle_s)
        rows = load.offer(1, 1)
        load.drain()
    return _figures(load.milliseconds()[0][rows])


@contextmanager
def swapping(store, every_s):
    """Promote the champion and a copy of it in turn, so that the scores stay the same."""
    champion, stopping = store.champion(), Event()
    names = [champion.name, store.add(champion, store.files(champion))]

    def swap():
        while not stopping.wait(every_s):
            names.reverse()
            store.promote(names[0], "a benchmark", "benchmark")

    with ThreadPoolExecutor(1) as pool:
        swapper = pool.submit(swap)
        try:
            yield
        finally:
            stopping.set()
        swapper.result()


def _figures(milliseconds):
    p50, p99, most = np.quantile(milliseconds, [0.5, 0.99, 1], method="higher").tolist()
    undecided = int(np.isinf(milliseconds).sum())
    return {"p50": p50, "p99": p99, "max": most, "of": len(milliseconds), "undecided": undecided}
