"""Calibrating the channels and weighing them, on held-out log-odds."""

import numpy as np
from scipy.optimize import minimize

from models.arrays import Flags, Floats
from models.fusion import Blend, Calibration
from models.runner import sigmoid

STATIC_SHARE = 0.7


def calibrate(logits: Floats, fraud: Flags, weight: Floats) -> Calibration:
    """Platt's scaling. The slope stays positive, so a channel's ranking never changes."""
    frauds, genuine = weight[fraud].sum(), weight[~fraud].sum()
    target = np.where(fraud, (frauds + 1) / (frauds + 2), 1 / (genuine + 2))
    middle = float(logits.mean())
    centred, share = logits - middle, weight / frauds

    def loss(line: Floats) -> tuple[float, Floats]:
        fitted = line[0] * centred + line[1]
        error = share * (sigmoid(fitted) - target)
        value = (share * (np.logaddexp(0, fitted) - target * fitted)).sum()
        return value, np.array([(error * centred).sum(), error.sum()])

    start = [1.0, np.log(frauds / genuine)]
    slope, bias = minimize(loss, start, jac=True, bounds=[(0.01, 100), (None, None)]).x
    return Calibration(float(slope), float(bias - slope * middle))


def fit_blend(static: Floats, sequence: Floats, fraud: Flags, weight: Floats) -> Blend:
    first, second = calibrate(static, fraud, weight), calibrate(sequence, fraud, weight)
    mixed = STATIC_SHARE * first(static) + (1 - STATIC_SHARE) * second(sequence)
    line = calibrate(mixed, fraud, weight)
    return Blend(
        first, second, line.slope * STATIC_SHARE, line.slope * (1 - STATIC_SHARE), line.bias
    )
