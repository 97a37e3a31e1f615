"""Drift in missed frauds and false alerts, against what each version did on held-out data."""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from statistics import fmean

import numpy as np

from models.arrays import Records
from models.baseline import BLOCK_ROWS
from models.manifest import Quality
from models.transactions import FRAUD
from streams.messages import Signal
from streams.monitor.rise import Rise, Shift

RETRY_FRAUDS = 8
"""An open event asks again after this many more frauds, or a third more if that is larger."""


@dataclass(frozen=True)
class Retry:
    """Quality has not recovered, and more labels have come."""

    time_s: float
    since_s: float


@dataclass(frozen=True)
class _Sample:
    time_s: float
    rate: float
    expected: float
    surprise: float


class _Measure:
    """One kind of error, as a stream of samples."""

    def __init__(
        self, name: str, statistic: str, rises: list[Rise], calm: tuple[int, float]
    ) -> None:
        self.name, self.statistic, self._rises, self._calm = name, statistic, rises, calm
        self._samples: deque[_Sample] = deque(maxlen=200)
        self.bad = False

    def observe(self, sample: _Sample) -> tuple[float, Signal] | None:
        """Since when, and from what to what, if this sample shows that errors have risen."""
        self._samples.appendleft(sample)
        if self.bad:
            count, surprise = self._calm
            self.bad = fmean(s.surprise for s in islice(self._samples, count)) > surprise
            return None
        fired = [rise for rise in self._rises if rise.update(sample.surprise)]
        if not fired:
            return None
        run = list(islice(self._samples, fired[0].length()))
        self._samples = deque(run, maxlen=200)
        self.bad = True
        for rise in self._rises:
            rise.reset()
        before, after = fmean(s.expected for s in run), fmean(s.rate for s in run)
        return run[-1].time_s, Signal(self.name, self.statistic, before, after)


class PerformanceWatch:
    def __init__(self, quality: Callable[[int], Quality]) -> None:
        self._quality = quality
        # Surprises are in standard deviations. One test is for a collapse, and one for a slide.
        self._misses = _Measure(
            "missed_frauds", "share of frauds", [Rise(0.75, 6.6), Rise(0.3, 15)], calm=(15, 0.2)
        )
        self._false_alerts = _Measure(
            "false_alerts", "share of transactions", [Rise(0.5, 10)], calm=(20, 0.25)
        )
        self._settled = self._alerted = 0
        self._heard = False
        self._since_s: float | None = None
        self._frauds_open = self._retry_at = 0

    def observe(self, outcomes: Records) -> list[Shift | Retry]:
        outcomes = outcomes.compress(outcomes["version"] > 0)
        first, fraud = outcomes["first"], outcomes["fraud"]
        newly_fraud = fraud & (first | (outcomes["previous"] != FRAUD))
        false_alert = first & outcomes["alert"] & ~fraud
        settled = self._settled + np.cumsum(first)
        block_end = first & (settled % BLOCK_ROWS == 0)
        self._settled += int(first.sum())

        found: list[Shift | Retry] = []
        for i in np.flatnonzero(newly_fraud | false_alert | block_end).tolist():
            outcome = outcomes[i]
            quality, time_s = self._quality(int(outcome["version"])), float(outcome["time"])
            # Until a fraud label has come, silence says nothing about an alert.
            self._heard |= bool(newly_fraud[i])
            self._alerted += bool(false_alert[i] and (self._heard or outcome["told"]))
            risen = []
            if newly_fraud[i]:
                self._frauds_open += 1
                risen.append(self._misses.observe(_miss(time_s, not outcome["alert"], quality)))
            if block_end[i]:
                risen.append(self._false_alerts.observe(_block(time_s, self._alerted, quality)))
                self._alerted = 0
            found += self._conclude(float(outcome["known"]), [r for r in risen if r])
        return found

    def _conclude(self, known_s: float, risen: list[tuple[float, Signal]]) -> list[Shift | Retry]:
        if self._since_s is None and risen:
            self._since_s = min(since_s for since_s, _ in risen)
            self._frauds_open, self._retry_at = 0, RETRY_FRAUDS
            return [Shift("performance", known_s, self._since_s, [signal for _, signal in risen])]
        if not (self._misses.bad or self._false_alerts.bad):
            self._since_s = None
        if self._since_s is not None and self._frauds_open >= self._retry_at:
            self._retry_at += max(RETRY_FRAUDS, self._frauds_open // 3)
            return [Retry(known_s, self._since_s)]
        return []


def _miss(time_s: float, missed: bool, quality: Quality) -> _Sample:
    # Held-out recall is an estimate, and flatters: no version is held to more than 76%.
    share = min(max(1 - quality.recall, 0.24), 0.8)
    surprise = (missed - share) / math.sqrt(share * (1 - share))
    return _Sample(time_s, float(missed), 1 - quality.recall, surprise)


def _block(time_s: float, false_alerts: int, quality: Quality) -> _Sample:
    # Twice the usual rate is within what day and night differ by.
    allowed = 2 * BLOCK_ROWS * quality.false_alert_rate
    surprise = min(max((false_alerts - allowed) / math.sqrt(allowed + 0.5), 0), 4)
    return _Sample(time_s, false_alerts / BLOCK_ROWS, quality.false_alert_rate, surprise)
