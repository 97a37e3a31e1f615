"""What every part of a channel does once it is loaded."""

from collections.abc import Mapping

import numpy as np

from models.arrays import Floats
from models.features import Features

Files = Mapping[str, bytes]
SMALLEST_PROBABILITY = 1e-4
"""Added to a share of votes before its log-odds are taken, since it may be exactly 0 or 1."""


class Runner:
    """A loaded part. It takes encoded features, and never an empty batch."""

    shap_cost: float | None = None
    """Roughly the µs that exact SHAP takes for a row, or None where the part has no SHAP."""

    def logits(self, features: Features) -> Floats:
        """The log-odds of fraud, before calibration."""
        raise NotImplementedError

    def contributions(self, features: Features, *, exact: bool) -> Floats:
        """Each column's part in each row's output: by SHAP, or else along the trees' paths."""
        raise NotImplementedError


def sigmoid(logits: Floats) -> Floats:
    probabilities: Floats = 1 / (1 + np.exp(-np.clip(logits, -36, 36)))
    return probabilities


def logit(probabilities: Floats) -> Floats:
    share = np.clip(probabilities, 0, 1)
    return np.log((share + SMALLEST_PROBABILITY) / (1 - share + SMALLEST_PROBABILITY))
