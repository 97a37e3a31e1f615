"""A small weighted sample that stands for all the rows, and keeps those that are hard to tell."""

import numpy as np
import xgboost

from models.arrays import Flags, Floats, Ints, Matrix
from models.runner import sigmoid
from models.tree_kernel import margins
from models.tree_nodes import Forest

GENUINE_PER_FRAUD = 5
FEWEST_ROWS, MOST_ROWS = 9000, 24_000
"""Bounds on what is drawn from a class. The upper one bounds the time that a fit takes."""
PILOT_ROWS, PILOT_TREES = 8000, 30
PILOT = {
    "objective": "binary:logistic",
    "max_depth": 3,
    "learning_rate": 0.25,
    "colsample_bynode": 0.3,
    "max_bin": 64,
    "max_delta_step": 2,
    "nthread": 1,
}


def sample_hard_rows(X: Matrix, y: Flags, emphasis: Floats, seed: int) -> tuple[Ints, Floats]:
    """Rows, and weights whose expected sum over any part of the data is that part's emphasis.

    Half of a class's draws go by how wrong a quick pilot model is about each row.
    """
    size = int(np.clip(GENUINE_PER_FRAUD * y.sum(), FEWEST_ROWS, MOST_ROWS))
    random = np.random.default_rng(seed)
    chance = (emphasis > 0).astype(float)
    if max(y.sum(), (~y).sum()) > size:
        rows = np.flatnonzero(random.random(len(y)) < _chances(y, PILOT_ROWS, emphasis))
        some = xgboost.QuantileDMatrix(X[rows], y[rows], max_bin=64, nthread=1)
        pilot = xgboost.train(PILOT | {"seed": seed}, some, PILOT_TREES)
        error = np.abs(y - sigmoid(margins(Forest.of(pilot), X)))
        chance = _chances(y, size, emphasis, emphasis * error)
    rows = np.flatnonzero(random.random(len(y)) < chance)
    return rows, emphasis[rows] / chance[rows]


def _chances(y: Flags, size: int, *claims: Floats) -> Floats:
    """Each row's chance, so that at most about `size` of a class are drawn, shared among claims."""
    chance = (claims[0] > 0).astype(float)
    for own in (y, ~y):
        if own.sum() > size:
            shares = np.mean([claim[own] / claim[own].sum() for claim in claims], axis=0)
            chance[own] = np.minimum(1, size * shares)
    return chance
