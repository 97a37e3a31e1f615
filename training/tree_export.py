"""Tree ensembles as served parts."""

import json
from typing import Literal

import xgboost

from models.trees import Trees
from training.steps import store

SHAP_US_PER_STEP = 0.004


def export_booster(
    booster: xgboost.Booster,
    files: dict[str, bytes],
    output: Literal["logit", "probability"] = "logit",
) -> Trees:
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    steps = sum(_shap_steps(tree["left_children"], tree["right_children"]) for tree in trees)
    file = store(files, bytes(booster.save_raw("ubj")), "ubj")
    return Trees(file, max(1.0, round(SHAP_US_PER_STEP * steps, 1)), output)


def _shap_steps(left: list[int], right: list[int]) -> int:
    """TreeSHAP's work on a tree: the square of each leaf's depth."""
    steps, depth, level = 0, 1, [0]
    while level:
        inner = [node for node in level if left[node] >= 0]
        steps += (len(level) - len(inner)) * depth**2
        level, depth = [side[node] for node in inner for side in (left, right)], depth + 1
    return steps
