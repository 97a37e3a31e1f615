"""A step around another library's classifier."""

from typing import Any, Self

import numpy as np

from models.arrays import Flags, Floats, Matrix
from training.classifier import Classifier


class Wrapped(Classifier):
    takes_missing = False

    def make(self, X: Matrix) -> Any:
        """The library's unfitted estimator."""
        raise NotImplementedError

    def fit(self, X: Matrix, y: Flags, sample_weight: Floats | None = None) -> Self:
        even = sample_weight is None or bool((sample_weight == 1).all())
        weights = {} if even else {"sample_weight": sample_weight}
        self.n_features_in_ = X.shape[1]
        self.model_ = self.make(X).fit(self.prepared(X), y.astype(int), **weights)
        return self

    def prepared(self, X: Matrix) -> Any:
        return X

    def decision_function(self, X: Matrix) -> Floats:
        return np.asarray(self.model_.decision_function(self.prepared(X)), np.float64)
