"""An XGBoost model's trees as one array of nodes, for the kernels that walk them."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from models import ubjson
from models.arrays import Matrix, Records

if TYPE_CHECKING:
    import xgboost

NODE = np.dtype(
    [
        ("column", "u4"),
        ("value", "f4"),
        ("left", "u4"),
        ("right", "u4"),
        ("missing_left", "i4"),
        ("cover", "f4"),
    ]
)
"""A row goes left if it is below a split's `value`, or is missing and `missing_left` is -1, not 0.
A leaf's `value` is its output. `cover` is how much of the training data came this way."""


@dataclass(frozen=True)
class Forest:
    """For boosters with one output and numeric splits, which is all that recipes export."""

    nodes: Records
    splits: int
    """The first so many nodes are splits, and the rest are leaves."""
    roots: Records
    """Of the trees that split. The others are part of `base`."""
    base: float
    width: int

    @classmethod
    def of(cls, booster: "xgboost.Booster") -> Self:
        return cls.parse(bytes(booster.save_raw("ubj")))

    @classmethod
    def parse(cls, stored: bytes) -> Self:
        """From XGBoost's binary format."""
        learner = ubjson.loads(stored)["learner"]
        width = int(learner["learner_model_param"]["num_feature"])
        base = float(learner["learner_model_param"]["base_score"].strip("[]"))
        if learner["objective"]["name"].endswith(":logistic"):
            base = math.log(base / (1 - base))
        trees = learner["gradient_booster"]["model"]["trees"]

        def joined(key: str) -> Records:
            return np.concatenate([tree[key] for tree in trees])

        sizes = np.array([len(tree["left_children"]) for tree in trees])
        roots = sizes.cumsum() - sizes
        leaf = joined("left_children") < 0
        order = np.argsort(leaf, kind="stable")
        number = np.argsort(order)
        nodes = np.zeros(len(leaf), NODE)
        nodes["column"] = np.where(leaf, 0, joined("split_indices"))
        nodes["value"], nodes["cover"] = joined("split_conditions"), joined("sum_hessian")
        nodes["missing_left"] = -joined("default_left").astype(np.int32)
        for side in ("left", "right"):
            nodes[side] = number[joined(f"{side}_children") + roots.repeat(sizes)]
        if nodes["column"].max() >= width:
            raise ValueError("A tree splits on a column that the model does not have.")
        base += float(nodes["value"][roots[leaf[roots]]].sum(dtype=float))
        splitting = number[roots[~leaf[roots]]].astype(np.uint32)
        return cls(nodes[order], int((~leaf).sum()), splitting, base, width)

    def checked(self, matrix: Matrix) -> Matrix:
        """The rows as the kernels take them, which check no bounds."""
        if matrix.shape[1] != self.width:
            raise ValueError(f"The trees take {self.width} columns, not {matrix.shape[1]}.")
        return np.require(matrix, np.float32, ["C", "W"])
