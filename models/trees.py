"""Tree ensembles, served from XGBoost's own format whichever library grew them."""

from typing import Literal

import msgspec
import numpy as np
import xgboost

from models.arrays import Floats
from models.features import Features
from models.runner import Files, Runner, logit


class Trees(msgspec.Struct, frozen=True, tag="trees"):
    file: str
    shap_cost: float
    output: Literal["logit", "probability"] = "logit"
    """What the leaves add up to."""

    def load(self, files: Files) -> Runner:
        return TreesRunner(self, files)


class TreesRunner(Runner):
    def __init__(self, part: Trees, files: Files) -> None:
        self.shap_cost = part.shap_cost
        self._output = part.output
        self._booster = xgboost.Booster(model_file=bytearray(files[part.file]))
        self._booster.set_param({"nthread": 1})

    def logits(self, features: Features) -> Floats:
        sums = self._booster.inplace_predict(
            features.matrix, predict_type="margin", validate_features=False
        )
        total = np.asarray(sums, np.float64)
        return total if self._output == "logit" else logit(total)

    def contributions(self, features: Features, *, exact: bool) -> Floats:
        rows = xgboost.DMatrix(features.matrix, nthread=1)
        shares = self._booster.predict(
            rows, pred_contribs=True, approx_contribs=not exact, validate_features=False
        )
        return shares[:, :-1].astype(np.float64)
