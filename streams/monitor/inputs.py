"""Drift in the transactions' own columns and in the scores. It needs no labels."""

from collections import deque
from collections.abc import Callable

import numpy as np

from models.arrays import Floats, Matrix, Records
from models.baseline import STATISTICS, Baseline
from models.durations import DAY_S
from streams.messages import Signal
from streams.monitor.rise import Rise, Shift

SLACK, THRESHOLD = 0.04, 0.25
ABRUPT = 0.15
"""While a shift goes on, a move of less than this is more of the same shift."""
GATHER_BLOCKS = 2
"""An event waits this long for the other columns that the same shift moves."""


class Gauge:
    """Watches how far one column's statistics stray beyond their usual range."""

    def __init__(self, name: str, baseline: Baseline) -> None:
        self.name, self.baseline = name, baseline
        self._usual = np.array([baseline.low, baseline.high])
        self._accepted = self._usual.copy()
        self._rises = [Rise(SLACK, THRESHOLD) for _ in STATISTICS]
        self._starts: deque[float] = deque(maxlen=200)
        self._strayed_s = -np.inf
        self.since_s: float | None = None
        """When the rise began, once a test has fired."""

    def observe(
        self, values: Matrix | Floats, statistics: Floats, time: Floats, lenient: bool
    ) -> None:
        self._values, self._statistics = values, statistics
        self._starts.append(float(time[0]))
        if _excess(statistics, self._usual).max() > SLACK:
            self._strayed_s = time[-1]
        elif time[-1] > self._strayed_s + DAY_S:
            self._accepted = self._usual.copy()
        self._excess = _excess(statistics, self._accepted)
        shifted = lenient or (self._accepted != self._usual).any()
        if shifted and self.since_s is None and SLACK < self._excess.max() < ABRUPT:
            self._widen()
        for rise, excess in zip(self._rises, self._excess.tolist(), strict=True):
            if rise.update(excess) and self.since_s is None:
                self.since_s = self._starts[-rise.length()]

    @property
    def straying(self) -> float:
        return float(self._excess.max())

    def report(self) -> list[Signal]:
        """What moved. That now counts as normal, until the column has been calm for a day."""
        now, before = self.baseline.describe(self._values), self.baseline.typical
        moved = np.flatnonzero(self._excess >= self._excess.max() / 2).tolist()
        signals = [
            Signal(self.name, self.baseline.descriptions[i], before[i], now[i]) for i in moved
        ]
        self._widen()
        self.since_s = None
        for rise in self._rises:
            rise.reset()
        return signals

    def _widen(self) -> None:
        low, high = self._accepted
        self._accepted = np.array(
            [np.minimum(low, self._statistics), np.maximum(high, self._statistics)]
        )
        self._excess = np.zeros(len(STATISTICS))


def _excess(statistics: Floats, bounds: Floats) -> Floats:
    excess: Floats = np.maximum(np.maximum(bounds[0] - statistics, statistics - bounds[1]), 0)
    return excess


class InputWatch:
    def __init__(self, columns: dict[str, Baseline], scores: Callable[[int], Baseline]) -> None:
        self._columns = [Gauge(name, baseline) for name, baseline in columns.items()]
        self._score_baseline = scores
        self._score: Gauge | None = None
        self._version = 0
        self._gathered = 0
        self._reported_s = -np.inf

    def observe(self, blocks: Records) -> list[Shift]:
        """`blocks` has a row of transactions for each block."""
        columns = np.ascontiguousarray(np.moveaxis(blocks["own"], 2, 0))
        measured = [g.baseline.measure(c) for g, c in zip(self._columns, columns, strict=True)]
        shifts = []
        for number, block in enumerate(blocks):
            time = block["time"]
            lenient = time[-1] < self._reported_s + DAY_S
            for gauge, values, statistics in zip(self._columns, columns, measured, strict=True):
                gauge.observe(values[number], statistics[number], time, lenient)
            self._observe_scores(block, lenient)
            shifts += self._gather(float(time[-1]))
        return shifts

    def _observe_scores(self, block: Records, lenient: bool) -> None:
        version = int(block["version"][-1])
        if (block["version"] != version).any():
            return
        if self._score is None or version != self._version:
            self._version, self._score = version, Gauge("score", self._score_baseline(version))
        statistics = self._score.baseline.measure(block["score"][None])[0]
        self._score.observe(block["score"], statistics, block["time"], lenient)

    def _gather(self, time_s: float) -> list[Shift]:
        gauges = [*self._columns, *([self._score] if self._score else [])]
        onsets = [gauge.since_s for gauge in gauges if gauge.since_s is not None]
        self._gathered = self._gathered + 1 if onsets else 0
        if self._gathered <= GATHER_BLOCKS:
            return []
        moved = [g for g in gauges if g.since_s is not None or g.straying > 2 * SLACK]
        moved.sort(key=lambda gauge: -gauge.straying)
        self._gathered, self._reported_s = 0, time_s
        signals = [signal for gauge in moved for signal in gauge.report()]
        return [
            Shift("scores" if moved == [self._score] else "inputs", time_s, min(onsets), signals)
        ]
