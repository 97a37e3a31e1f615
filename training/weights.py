"""Honouring a row's emphasis with steps that know nothing of weights."""

from typing import Any

import numpy as np

from models.arrays import Flags, Floats, Ints

MOST_GROWTH = 4


def repeats(fraud: Flags, weight: Floats) -> Ints:
    """Rows, each as often as its weight says, with the fractions carried over to the next.

    A class neither shrinks nor grows past `MOST_GROWTH` times: its weights are scaled to fit.
    """
    counts = np.zeros(len(fraud), np.int64)
    for members in (fraud, ~fraud):
        own = weight[members]
        scaled = own * np.clip(own.mean(), 1, MOST_GROWTH) / own.mean()
        counts[members] = np.diff(np.floor(np.cumsum(scaled) + 0.5), prepend=0)
    return np.repeat(np.arange(len(fraud)), counts)


def fit_weighted(classifier: Any, X: Any, fraud: Flags, weight: Floats | None) -> Any:
    if weight is None or classifier.takes_weights:
        return classifier.fit(X, fraud, sample_weight=weight)
    rows = repeats(fraud, weight)
    return classifier.fit(X[rows], fraud[rows])
