"""Other libraries' trees, rewritten in XGBoost's format, which brings its speed and its SHAP."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import xgboost

from models.arrays import Flags, Floats, Ints
from models.trees import Trees
from training.tree_export import export_booster

NO_PARENT = 2**31 - 1


@dataclass(frozen=True)
class Tree:
    """Node 0 is the root, and a leaf's `left` is -1. A value at most `threshold` goes left."""

    left: Ints
    right: Ints
    column: Ints
    threshold: Floats
    value: Floats
    """What a leaf adds to the output."""
    rows: Floats
    """The weight of the training rows in a leaf."""
    missing_left: Flags | None = None
    """Where a missing value goes left. Without it, every one goes right."""


def export_trees(
    trees: Sequence[Tree],
    width: int,
    files: dict[str, bytes],
    *,
    bias: float = 0.0,
    output: Literal["logit", "probability"] = "logit",
) -> Trees:
    count = len(trees)
    model = {
        "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(count)},
        "iteration_indptr": list(range(count + 1)),
        "tree_info": [0] * count,
        "trees": [_describe(tree, n, width, 0.0 if n else bias) for n, tree in enumerate(trees)],
    }
    learner = {
        "attributes": {},
        "gradient_booster": {"name": "gbtree", "model": model},
        "learner_model_param": {"base_score": "0", "num_class": "0", "num_feature": str(width)},
        "objective": {"name": "reg:squarederror", "reg_loss_param": {"scale_pos_weight": "1"}},
    }
    text = json.dumps({"learner": learner, "version": [3, 0, 0]})
    return export_booster(xgboost.Booster(model_file=bytearray(text.encode())), files, output)


def _describe(tree: Tree, number: int, width: int, bias: float) -> dict[str, Any]:
    # XGBoost finds a right child just after the left one, so nodes go in breadth-first order.
    lefts, rights = tree.left.tolist(), tree.right.tolist()
    order, parents, left = [0], [NO_PARENT], []
    for place, node in enumerate(order):
        left.append(len(order) if lefts[node] >= 0 else -1)
        if lefts[node] >= 0:
            order += [lefts[node], rights[node]]
            parents += [place, place]
    leaf = np.array(left) < 0
    # SHAP divides by a node's rows, and CatBoost keeps leaves that have none.
    rows = np.where(leaf, np.maximum(tree.rows[order], 1e-6), 0).tolist()
    for place in range(len(order) - 1, 0, -1):
        rows[parents[place]] += rows[place]
    # XGBoost asks x < t in float32: t is the first float32 above the library's threshold.
    threshold = tree.threshold[order].clip(-1e38, 1e38)
    near = threshold.astype(np.float32)
    above = np.where(near > threshold, near, np.nextafter(near, np.float32(np.inf)))
    values = np.where(leaf, tree.value[order] + bias, 0.0)
    zeros = [0] * len(order)
    return {
        "id": number,
        "tree_param": {
            "num_deleted": "0",
            "num_feature": str(width),
            "num_nodes": str(len(order)),
            "size_leaf_vector": "1",
        },
        "parents": parents,
        "left_children": left,
        "right_children": [child + (child >= 0) for child in left],
        "split_indices": np.where(leaf, 0, tree.column[order]).tolist(),
        "split_conditions": np.where(leaf, values, above).tolist(),
        "base_weights": values.tolist(),
        "sum_hessian": rows,
        "loss_changes": [0.0] * len(order),
        "default_left": zeros
        if tree.missing_left is None
        else (tree.missing_left[order] * 1).tolist(),
        "split_type": zeros,
        **{f"categories{kind}": [] for kind in ("", "_nodes", "_segments", "_sizes")},
    }
