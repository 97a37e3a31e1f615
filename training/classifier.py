"""What the last step of a channel has in common with every other."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from models.arrays import Flags, Floats
from models.parts import Part
from models.runner import sigmoid


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Subclasses are dataclasses with `fit(X, y, sample_weight)`, and the first two methods."""

    reads_sequences: ClassVar[bool] = False
    """Whether X is `Features`, and not only their matrix."""
    takes_missing: ClassVar[bool] = True
    """Whether X may hold NaN. If not, medians are filled in ahead of the step."""
    needs_scaling: ClassVar[bool] = False
    """Whether X is standardised ahead of the step, where no earlier step scaled it."""
    takes_weights: ClassVar[bool] = True
    """Whether `sample_weight` is honoured. If not, rows are repeated in proportion."""
    fits_on_any_thread: ClassVar[bool] = False
    """Whether fitting uses no global state, such as torch's random numbers."""
    classes_ = np.array([False, True])

    def decision_function(self, X: Any) -> Floats:
        """The log-odds of fraud, by the library that fitted the model."""
        raise NotImplementedError

    def export(self, files: dict[str, bytes]) -> Part:
        """The part that serves the same log-odds. Its files are added to `files`."""
        raise NotImplementedError

    def predict_proba(self, X: Any) -> Floats:
        fraud = sigmoid(self.decision_function(X))
        return np.column_stack([1 - fraud, fraud])

    def predict(self, X: Any) -> Flags:
        return self.decision_function(X) > 0
