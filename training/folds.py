"""Dividing and sampling training rows."""

from collections.abc import Sequence

import numpy as np

from models.arrays import Flags, Ints


def assign_folds(fraud: Flags, folds: int) -> Ints:
    """Deal each class out in short runs of neighbours in time.

    Every fold then spans the whole period, while a burst of near-copies mostly stays in one.
    """
    fold = np.empty(len(fraud), np.int64)
    frauds = int(fraud.sum())
    runs = folds * max(1, min(frauds // folds, 10), frauds // (4 * folds))
    for members in (fraud, ~fraud):
        count = int(members.sum())
        fold[members] = np.arange(count) * min(runs, count) // count % folds
    return fold


def at_most(most: int, groups: Sequence[Flags], seed: int) -> Flags:
    """All rows, but for a random part of each group that has more than `most`."""
    kept = np.ones(len(groups[0]), bool)
    for group in groups:
        kept[np.random.default_rng(seed).permutation(np.flatnonzero(group))[most:]] = False
    return kept
