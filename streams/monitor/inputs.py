"""Drift in the transactions' own columns and in the scores. It needs no labels."""

from collections import deque
from collections.abc import Callable

import numpy as np

from models.arrays import Floats, Ints, Matrix, Records
from models.baseline import STATISTICS, Baseline
from models.block_statistics import BlockStatistics
from models.durations import DAY_S
from streams.messages import Signal
from streams.monitor.rise import Rise, Shift

SLACK, THRESHOLD = 0.04, 0.25
ABRUPT = 0.15
"""While a shift goes on, a move of less than this is more of the same shift."""
GATHER_BLOCKS = 2
"""An event waits this long for the other columns that the same shift moves."""


class Gauge:
    """Watches how far one column's statistics stray beyond their usual range.

    It works on three numbers at a time, for which lists are much quicker than arrays.
    """

    def __init__(self, name: str, baseline: Baseline) -> None:
        self.name, self.baseline = name, baseline
        self._accepted = self._usual = baseline.low, baseline.high
        self._rises = [Rise(SLACK, THRESHOLD) for _ in STATISTICS]
        self._starts: deque[float] = deque(maxlen=200)
        self._strayed_s = -np.inf
        self.since_s: float | None = None
        """When the rise began, once a test has fired."""

    def observe(
        self, statistics: list[float], first_s: float, last_s: float, lenient: bool
    ) -> None:
        self._statistics = statistics
        self._starts.append(first_s)
        self._excess = _excess(statistics, self._usual)
        if max(self._excess) > SLACK:
            self._strayed_s = last_s
        elif last_s > self._strayed_s + DAY_S:
            self._accepted = self._usual
        if shifted := self._accepted != self._usual:
            self._excess = _excess(statistics, self._accepted)
        if (shifted or lenient) and self.since_s is None and SLACK < self.straying < ABRUPT:
            self._widen()
        for rise, excess in zip(self._rises, self._excess, strict=True):
            if rise.update(excess) and self.since_s is None:
                self.since_s = self._starts[-rise.length()]

    @property
    def straying(self) -> float:
        return max(self._excess)

    def report(self, values: Matrix | Floats) -> list[Signal]:
        """What moved in the last block's `values`.

        That now counts as normal, until the column has been calm for a day.
        """
        now, before = self.baseline.describe(values), self.baseline.typical
        signals = [
            Signal(self.name, self.baseline.descriptions[i], before[i], now[i])
            for i, excess in enumerate(self._excess)
            if excess >= self.straying / 2
        ]
        self._widen()
        self.since_s = None
        for rise in self._rises:
            rise.reset()
        return signals

    def _widen(self) -> None:
        (low, high), now = self._accepted, self._statistics
        self._accepted = list(map(min, low, now)), list(map(max, high, now))
        self._excess = [0.0] * len(STATISTICS)


def _excess(statistics: list[float], bounds: tuple[list[float], list[float]]) -> list[float]:
    return list(map(_beyond, statistics, *bounds))


def _beyond(value: float, low: float, high: float) -> float:
    return low - value if value < low else value - high if value > high else 0.0


class InputWatch:
    def __init__(self, columns: dict[str, Baseline], scores: Callable[[int], Baseline]) -> None:
        self._columns = [Gauge(name, baseline) for name, baseline in columns.items()]
        self._statistics = BlockStatistics(list(columns.values()))
        self._score_baseline = scores
        self._score: Gauge | None = None
        self._scores = np.empty(0)
        self._version = 0
        self._gathered = 0
        self._reported_s = -np.inf

    def observe(self, blocks: Records) -> list[Shift]:
        """`blocks` has a row of transactions for each block."""
        shifts = []
        measured = self._statistics.measure(blocks["own"]).tolist()
        for block, columns in zip(blocks, measured, strict=True):
            first_s, last_s = float(block["time"][0]), float(block["time"][-1])
            lenient = last_s < self._reported_s + DAY_S
            for gauge, statistics in zip(self._columns, columns, strict=True):
                gauge.observe(statistics, first_s, last_s, lenient)
            if gauge_of_scores := self._gauge_of_scores(block["version"]):
                self._scores = block["score"].copy()
                statistics = self._score_statistics.measure(self._scores[None, :, None])[0, 0]
                gauge_of_scores.observe(statistics.tolist(), first_s, last_s, lenient)
            shifts += self._gather(block, last_s)
        return shifts

    def _gauge_of_scores(self, versions: Ints) -> Gauge | None:
        """None for a block that several versions scored."""
        version = int(versions[-1])
        if (versions != version).any():
            return None
        if self._score is None or version != self._version:
            self._version, self._score = version, Gauge("score", self._score_baseline(version))
            self._score_statistics = BlockStatistics([self._score.baseline])
        return self._score

    def _gather(self, block: Records, time_s: float) -> list[Shift]:
        gauges = [*self._columns, *([self._score] if self._score else [])]
        onsets = [gauge.since_s for gauge in gauges if gauge.since_s is not None]
        self._gathered = self._gathered + 1 if onsets else 0
        if self._gathered <= GATHER_BLOCKS:
            return []
        moved = [g for g in gauges if g.since_s is not None or g.straying > 2 * SLACK]
        moved.sort(key=lambda gauge: -gauge.straying)
        self._gathered, self._reported_s = 0, time_s
        values = dict(zip(self._columns, block["own"].T, strict=True))
        signals = [signal for g in moved for signal in g.report(values.get(g, self._scores))]
        return [
            Shift("scores" if moved == [self._score] else "inputs", time_s, min(onsets), signals)
        ]
