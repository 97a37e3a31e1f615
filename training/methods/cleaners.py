"""Steps that leave rows out of training. No row is ever left out of scoring."""

import warnings
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from sklearn import covariance, ensemble, neighbors, svm
from sklearn.base import BaseEstimator

from models.arrays import Flags, Ints, Matrix
from training.folds import at_most
from training.methods.bounds import Rows, Share

LEAST_ROWS = 4
"""A cleaner leaves a class whole sooner than cut it below this."""
DETECTOR_ROWS = 2000
Detector = Literal["one-class-svm", "lof", "isolation-forest", "elliptic-envelope"]


def atypical(detector: Detector, X: Matrix, seed: int) -> Flags:
    """The rows that the detector, at scikit-learn's settings, calls outliers."""
    detectors: dict[Detector, Any] = {
        "one-class-svm": svm.OneClassSVM(nu=0.5),
        "lof": neighbors.LocalOutlierFactor(min(20, len(X) - 1), novelty=True),
        "isolation-forest": ensemble.IsolationForest(random_state=seed),
        "elliptic-envelope": covariance.EllipticEnvelope(random_state=seed),
    }
    rows = X.astype(np.float64)
    seen = rows[at_most(DETECTOR_ROWS, [np.ones(len(X), bool)], seed)]
    if len(np.unique(seen, axis=0)) <= max(LEAST_ROWS, len(seen) // 4):
        return np.zeros(len(X), bool)
    with warnings.catch_warnings():
        # Few frauds seldom span every column, which the envelope notes and copes with.
        warnings.filterwarnings("ignore", "The covariance matrix|Determinant has increased")
        found: Flags = detectors[detector].fit(seen).predict(rows) < 0
    return found


class Cleaner(BaseEstimator):  # type: ignore[misc]
    takes_missing: ClassVar[bool] = True
    sample_indices_: Ints

    def keeps(self, X: Matrix, y: Flags) -> Flags:
        raise NotImplementedError

    def fit_resample(self, X: Matrix, y: Flags) -> tuple[Matrix, Flags]:
        kept = self.keeps(X, y)
        for members in (y, ~y):
            if (kept & members).sum() < LEAST_ROWS:
                kept |= members
        self.sample_indices_ = np.flatnonzero(kept)
        return X[kept], y[kept]


@dataclass
class DropDuplicates(Cleaner):
    """Keep the first of rows that agree in every feature and the label."""

    def keeps(self, X: Matrix, y: Flags) -> Flags:
        rows = np.ascontiguousarray(np.column_stack([X, y]))
        _, first = np.unique(rows.view(f"V{rows[0].nbytes}"), return_index=True)
        return np.isin(np.arange(len(y)), first)


@dataclass
class DropMissing(Cleaner):
    """Leave out rows with a missing value, but for columns that most rows lack."""

    def keeps(self, X: Matrix, y: Flags) -> Flags:
        missing = np.isnan(X)
        return ~np.asarray(missing[:, missing.mean(0) <= 0.5].any(1))


@dataclass
class SampleGenuine(Cleaner):
    """Keep every fraud, and `most` genuine rows at random. It caps the cost of later steps."""

    most: Rows = 30_000
    seed: int = 0

    def keeps(self, X: Matrix, y: Flags) -> Flags:
        return at_most(self.most, [~y], self.seed)


@dataclass
class ThinGenuine(Cleaner):
    """Leave out a `share` of the genuine rows that the detector finds atypical."""

    detector: Detector = "isolation-forest"
    share: Share = 0.5
    seed: int = 0

    takes_missing = False

    def keeps(self, X: Matrix, y: Flags) -> Flags:
        suspicious = ~y
        suspicious[~y] = atypical(self.detector, X[~y], self.seed)
        return at_most(round((1 - self.share) * suspicious.sum()), [suspicious], self.seed)
