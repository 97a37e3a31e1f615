"""How good scores and alerts are. Every figure is defined where there is no fraud or no alert."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from models.arrays import Flags, Floats, Ints, Matrix

RESAMPLES = 1000
Score = Floats | Matrix


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0


def _running_share(counts: Floats) -> Floats:
    return np.asarray(counts.cumsum() / (counts.sum() or 1))


@dataclass(frozen=True)
class Curve:
    """Frauds and genuine transactions, counted at each level of score from the highest down."""

    frauds: Floats
    genuine: Floats

    @classmethod
    def of(cls, fraud: Flags, level: Ints, weight: Floats | None = None) -> "Curve":
        counts = np.bincount(2 * level + fraud, weight, 2 * level.max(initial=0) + 2)
        return cls(counts[1::2].astype(float), counts[::2].astype(float))

    @property
    def precision(self) -> Floats:
        caught = self.frauds.cumsum()
        return np.asarray(caught / np.maximum(caught + self.genuine.cumsum(), 1e-300))

    @property
    def recall(self) -> Floats:
        return _running_share(self.frauds)

    @property
    def false_alarm_rate(self) -> Floats:
        return _running_share(self.genuine)

    @property
    def pr_auc(self) -> float:
        """Average precision, which is 0 with no fraud."""
        return _share(float(self.frauds @ self.precision), self.frauds.sum())

    @property
    def roc_auc(self) -> float:
        """0.5 unless there are both frauds and genuine transactions."""
        pairs = self.frauds.sum() * self.genuine.sum()
        above = self.frauds.cumsum() - self.frauds / 2
        return float(self.genuine @ above / pairs) if pairs else 0.5

    def recall_at(self, false_alarm_rate: float) -> float:
        return float(self.recall[self.false_alarm_rate <= false_alarm_rate].max(initial=0))


def levels(fraud: Flags, score: Score) -> Ints:
    """Each row's place on a `Curve`: at a fraud's score, or in the gap between two of them.

    No figure depends on the order within a gap, so a curve is as short as frauds are few.
    """
    marks = np.unique(-score[fraud])
    return np.searchsorted(marks, -score, "left") + np.searchsorted(marks, -score, "right")


def average_precision(fraud: Flags, score: Score, weight: Floats | None = None) -> float:
    """PR-AUC as scikit-learn's `average_precision_score` gives it."""
    return Curve.of(fraud, levels(fraud, score), weight).pr_auc


def resample(fraud: Flags, keys: list[Ints], seed: int) -> tuple[Ints, Iterator[Floats]]:
    """A bootstrap that keeps the number of frauds: some rows, and each resample's counts of them.

    Genuine rows that agree in every key are drawn together, as one row with a count. So a
    resample costs what the frauds do, and not what the rows do.
    """
    kind = np.zeros(int((~fraud).sum()), np.int64)
    for key in keys:
        joined = kind * (key.max(initial=0) + 1) + key[~fraud]
        _, first, kind, size = np.unique(
            joined, return_index=True, return_inverse=True, return_counts=True
        )
    groups = [size for size in (np.ones(fraud.sum(), np.int64), size) if len(size)]
    random = np.random.default_rng(seed)
    draws: Iterator[Floats] = (
        np.concatenate(
            [np.zeros(0), *(random.multinomial(g.sum(), g / g.sum()) for g in groups)]
        ).astype(float)
        for _ in range(RESAMPLES)
    )
    return np.concatenate([np.flatnonzero(fraud), np.flatnonzero(~fraud)[first]]), draws


@dataclass(frozen=True)
class Comparison:
    """The PR-AUC of scores `a` less that of scores `b`, on the same rows."""

    difference: float
    low: float
    high: float
    """With `low`, the 95% interval."""
    wins: float
    """The share of resamples in which `a` is ahead. A tie counts half."""


def paired_bootstrap(fraud: Flags, score_a: Score, score_b: Score, seed: int = 0) -> Comparison:
    a, b = levels(fraud, score_a), levels(fraud, score_b)
    difference = Curve.of(fraud, a).pr_auc - Curve.of(fraud, b).pr_auc
    rows, draws = resample(fraud, [a, b], seed)
    fraud, a, b = fraud[rows], a[rows], b[rows]
    gaps = np.array([Curve.of(fraud, a, n).pr_auc - Curve.of(fraud, b, n).pr_auc for n in draws])
    low, high = np.quantile(gaps, [0.025, 0.975]).tolist()
    return Comparison(difference, low, high, float(np.mean(np.sign(gaps.round(12)) + 1) / 2))


@dataclass(frozen=True)
class AlertQuality:
    """A share of nothing is 0."""

    caught: int
    missed: int
    false_alarms: int
    passed: int
    """Genuine transactions that raised no alert."""
    precision: float
    recall: float
    f1: float
    mcc: float
    balanced_accuracy: float
    kappa: float
    accuracy: float
    false_alarms_per_10k: float
    """Per 10,000 transactions."""
    money_caught: float
    money_missed: float
    money_caught_share: float


def alert_quality(
    fraud: Flags, alert: Flags, amount: Floats, count: Floats | None = None
) -> AlertQuality:
    """`count` repeats rows. A missing or negative amount is no money."""
    cell = 2 * fraud.astype(np.int64) + alert
    tn, fp, fn, tp = (round(n) for n in np.bincount(cell, count, 4).tolist())
    money = np.where(amount > 0, amount, 0) * (1 if count is None else count)
    lost, saved = np.bincount(cell, money, 4)[2:].astype(float).tolist()
    rows, agreement = tn + fp + fn + tp, tp * tn - fp * fn
    recalls = [hit / (hit + miss) for hit, miss in ((tp, fn), (tn, fp)) if hit + miss]
    return AlertQuality(
        caught=tp,
        missed=fn,
        false_alarms=fp,
        passed=tn,
        precision=_share(tp, tp + fp),
        recall=_share(tp, tp + fn),
        f1=_share(2 * tp, 2 * tp + fp + fn),
        mcc=_share(agreement, math.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))),
        balanced_accuracy=_share(sum(recalls), len(recalls)),
        kappa=_share(2 * agreement, (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn)),
        accuracy=_share(tp + tn, rows),
        false_alarms_per_10k=_share(10_000 * fp, rows),
        money_caught=saved,
        money_missed=lost,
        money_caught_share=_share(saved, saved + lost),
    )
