"""Steps that change columns. Each learns a transform that is served as it stands."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
from sklearn import preprocessing
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA

from models.arrays import Flags, Matrix
from models.errors import UserError
from models.transforms import Cap, Fill, Pick, Project, Scale, Transform
from training.encoding import fit_profile
from training.methods.bounds import Count, Positive, Share
from training.settings import not_among

Label = tuple[str, str]
"""A column's feature name, and its part: "time", "amount" or ""."""


class Transformer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    takes_missing: ClassVar[bool] = False

    def learn(self, X: Matrix, y: Flags) -> Transform:
        raise NotImplementedError

    def fit(self, X: Matrix, y: Flags, labels: Sequence[Label] = ()) -> Self:
        self.labels_ = labels
        self.transform_ = self.learn(X, y)
        return self

    def transform(self, X: Matrix) -> Matrix:
        return self.transform_(X)


def _tuples(*arrays: Any) -> list[tuple[float, ...]]:
    return [tuple(np.asarray(array, np.float64).tolist()) for array in arrays]


@dataclass
class FillMissing(Transformer):
    """Put the column's median in place of a missing value. Added wherever a step needs it."""

    takes_missing = True

    def learn(self, X: Matrix, y: Flags) -> Transform:
        return Fill(fit_profile(X).medians)


@dataclass
class Standardize(Transformer):
    """Scale each column to mean 0 and variance 1."""

    def learn(self, X: Matrix, y: Flags) -> Transform:
        scaler = preprocessing.StandardScaler().fit(X.astype(np.float64))
        return Scale(*_tuples(scaler.mean_, scaler.scale_))


@dataclass
class MinMax(Transformer):
    """Scale each column to lie between 0 and 1."""

    def learn(self, X: Matrix, y: Flags) -> Transform:
        scaler = preprocessing.MinMaxScaler().fit(X.astype(np.float64))
        return Scale(*_tuples(scaler.data_min_, 1 / scaler.scale_))


@dataclass
class RobustScale(Transformer):
    """Scale each column by its median and interquartile range."""

    def learn(self, X: Matrix, y: Flags) -> Transform:
        scaler = preprocessing.RobustScaler().fit(X.astype(np.float64))
        return Scale(*_tuples(scaler.center_, scaler.scale_))


@dataclass
class CapIqr(Transformer):
    """Cut values `reach` interquartile ranges beyond the quartiles, where those differ."""

    reach: Positive = 1.5

    def learn(self, X: Matrix, y: Flags) -> Transform:
        low, high = np.percentile(X, [25, 75], axis=0).astype(np.float64)
        # Equal quartiles, as in a rare flag, would leave nothing of the column.
        margin = np.where(high > low, self.reach * (high - low), np.ptp(X, axis=0))
        return Cap(*_tuples(low - margin, high + margin))


@dataclass
class Pca(Transformer):
    """Rotate onto the principal components, keeping the first `keep` or all."""

    keep: Count | None = None

    def learn(self, X: Matrix, y: Flags) -> Transform:
        pca = PCA(min(self.keep or X.shape[1], *X.shape), svd_solver="full")
        pca.fit(X.astype(np.float64))
        centres, *axes = _tuples(pca.mean_, *pca.components_)
        return Project(centres, tuple(axes))


@dataclass
class DropColumns(Transformer):
    """Leave out features by name, or by part: the amount, or the hour and weekday."""

    names: tuple[str, ...] = ()
    parts: tuple[Literal["time", "amount"], ...] = ()

    takes_missing = True

    def learn(self, X: Matrix, y: Flags) -> Transform:
        labels = self.labels_ or [("", "")] * X.shape[1]
        known = {name for name, _ in labels}
        if unknown := [name for name in self.names if name not in known]:
            raise UserError(f"drop-columns: {not_among(unknown[0], 'a feature', known)}")
        kept = [
            column
            for column, (name, part) in enumerate(labels)
            if name not in self.names and part not in self.parts
        ]
        if not kept:
            raise UserError("drop-columns leaves no feature of this data. Drop fewer.")
        return Pick(tuple(kept))


@dataclass
class DropCorrelated(Transformer):
    """Leave out each column whose correlation with an earlier kept one is above `limit`."""

    limit: Share = 0.95

    def learn(self, X: Matrix, y: Flags) -> Transform:
        with np.errstate(invalid="ignore", divide="ignore"):
            alike = np.abs(np.atleast_2d(np.corrcoef(X, rowvar=False))) > self.limit
        kept: list[int] = []
        for column in range(X.shape[1]):
            if not alike[column, kept].any():
                kept.append(column)
        return Pick(tuple(kept))
