"""Tree ensembles as served parts."""

from typing import Literal

import xgboost

from models.trees import Trees
from training.steps import store


def export_booster(
    booster: xgboost.Booster,
    files: dict[str, bytes],
    output: Literal["logit", "probability"] = "logit",
) -> Trees:
    return Trees(store(files, bytes(booster.save_raw("ubj")), "ubj"), output)
