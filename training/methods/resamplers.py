"""imbalanced-learn's resamplers, made safe for a handful of frauds."""

import logging
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from imblearn import over_sampling, under_sampling
from sklearn.base import BaseEstimator, clone

from models.arrays import Flags, Matrix
from training.methods.bounds import Count, Share
from training.methods.cleaners import Cleaner, Detector, atypical
from training.methods.neighbours import neighbours_at_border

log = logging.getLogger(__name__)


@dataclass
class Enn(Cleaner):
    """Edited nearest neighbours: leave out rows with a neighbour of the other class."""

    neighbours: Count = 3
    both_classes: bool = False

    takes_missing = False

    def keeps(self, X: Matrix, y: Flags) -> Flags:
        near = neighbours_at_border(X, y, min(self.neighbours, len(y) - 1))
        kept: Flags = (y[near] == y[:, None]).all(1) | (y & (not self.both_classes))
        return kept


@dataclass
class Tomek(Cleaner):
    """Break up each pair of a fraud and a genuine row that are each other's nearest."""

    both_classes: bool = False

    takes_missing = False

    def keeps(self, X: Matrix, y: Flags) -> Flags:
        nearest = neighbours_at_border(X, y, 1)[:, 0]
        classes = [0, 1] if self.both_classes else [0]
        linked: Flags = under_sampling.TomekLinks.is_tomek(y.astype(int), nearest, classes)
        return ~linked


@dataclass
class Oversampler(BaseEstimator):  # type: ignore[misc]
    """Adds frauds until there are `ratio` for each genuine row.

    The frauds that the `spare` detector finds atypical stay, but no new ones are made from them.
    """

    ratio: Share = 1.0
    neighbours: Count = 5
    spare: Detector | None = None
    seed: int = 0

    takes_missing: ClassVar[bool] = False
    makes_rows: ClassVar[bool] = True
    cleaner: ClassVar[Cleaner | None] = None

    def sampler(self, neighbours: int) -> Any:
        raise NotImplementedError

    def fit_resample(self, X: Matrix, y: Flags) -> tuple[Matrix, Flags]:
        aside = np.zeros(len(y), bool)
        if self.spare:
            aside[y] = atypical(self.spare, X[y], self.seed)
        grown_X, grown_y = self._grow(X[~aside], y[~aside])
        if self.cleaner:
            grown_X, grown_y = clone(self.cleaner).fit_resample(grown_X, grown_y)
        return np.concatenate([grown_X, X[aside]]), np.concatenate([grown_y, y[aside]])

    def _grow(self, X: Matrix, y: Flags) -> tuple[Matrix, Flags]:
        frauds, wanted = int(y.sum()), int(self.ratio * (~y).sum())
        if not 2 <= frauds < wanted:
            return X, y
        sampler = self.sampler(min(self.neighbours, frauds - 1))
        sampler.set_params(sampling_strategy={1: wanted}, random_state=self.seed)
        try:
            X, labels = sampler.fit_resample(X, y.astype(int))
        except (RuntimeError, ValueError) as error:
            # ADASYN refuses when no fraud has a genuine neighbour, or too few rows are wanted.
            if not isinstance(sampler, over_sampling.ADASYN):
                raise
            log.info("ADASYN added no frauds: %s", error)
            return X, y
        return X.astype(np.float32), labels == 1


class Smote(Oversampler):
    """New frauds on the lines between neighbouring ones."""

    def sampler(self, neighbours: int) -> Any:
        return over_sampling.SMOTE(k_neighbors=neighbours)


class SmoteEnn(Smote):
    """SMOTE, then edited nearest neighbours on both classes."""

    cleaner = Enn(both_classes=True)


class SmoteTomek(Smote):
    """SMOTE, then both ends of every Tomek link are left out."""

    cleaner = Tomek(both_classes=True)


class BorderlineSmote(Oversampler):
    """SMOTE from the frauds that have mostly genuine neighbours."""

    def sampler(self, neighbours: int) -> Any:
        return over_sampling.BorderlineSMOTE(k_neighbors=neighbours, m_neighbors=2 * neighbours)


class Adasyn(Oversampler):
    """SMOTE that makes more from a fraud the more genuine neighbours it has."""

    def sampler(self, neighbours: int) -> Any:
        return over_sampling.ADASYN(n_neighbors=neighbours)


class Smoten(Oversampler):
    """SMOTE for categories: each value is its neighbours' commonest."""

    def sampler(self, neighbours: int) -> Any:
        return over_sampling.SMOTEN(k_neighbors=neighbours)


class RandomOversample(Oversampler):
    """Copies of frauds, drawn at random."""

    def sampler(self, neighbours: int) -> Any:
        return over_sampling.RandomOverSampler()
