"""Calibrating the channels and weighing them, on held-out log-odds."""

import numpy as np
from scipy.optimize import minimize

from models.arrays import Flags, Floats
from models.fusion import Blend, Calibration
from models.runner import sigmoid

STATIC_SHARE, SHARE_DOUBT = 0.65, 0.05
"""The static channel's share of the blend before any evidence, and that guess's standard error."""
LEAST_SHARE = 0.05


def calibrate(logits: Floats, fraud: Flags, weight: Floats) -> Calibration:
    """Platt's scaling. The slope stays positive, so a channel's ranking never changes."""
    return _fit_line(logits, np.zeros(len(logits)), fraud, weight)[0]


def fit_blend(static: Floats, sequence: Floats, fraud: Flags, weight: Floats) -> Blend:
    first, second = calibrate(static, fraud, weight), calibrate(sequence, fraud, weight)
    line, share = _fit_line(second(sequence), first(static) - second(sequence), fraud, weight)
    return Blend(first, second, line.slope * share, line.slope * (1 - share), line.bias)


def _fit_line(
    logits: Floats, lead: Floats, fraud: Flags, weight: Floats
) -> tuple[Calibration, float]:
    """The likeliest line through `logits + share * lead`, and that share.

    A few hundred frauds cannot tell a good share from a bad one, so it is held near its guess.
    """
    frauds, genuine = weight[fraud].sum(), weight[~fraud].sum()
    target = np.where(fraud, (frauds + 1) / (frauds + 2), 1 / (genuine + 2))
    middle = float(logits.mean())
    centred = logits - middle

    def loss(guess: Floats) -> tuple[float, Floats]:
        slope, bias, share = guess
        mixed = centred + share * lead
        fitted = slope * mixed + bias
        error = weight * (sigmoid(fitted) - target)
        surprise = (share - STATIC_SHARE) / SHARE_DOUBT
        value = weight @ (np.logaddexp(0, fitted) - target * fitted) + surprise**2 / 2
        gradient = [error @ mixed, error.sum(), slope * (error @ lead) + surprise / SHARE_DOUBT]
        return value / frauds, np.array(gradient) / frauds

    start = [1.0, np.log(frauds / genuine), STATIC_SHARE]
    bounds = [(0.01, 100), (None, None), (LEAST_SHARE, 1 - LEAST_SHARE)]
    slope, bias, share = minimize(loss, start, jac=True, bounds=bounds).x.tolist()
    return Calibration(slope, bias - slope * middle), share
