"""The default recipe's static channel."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import xgboost

from models.arrays import Flags, Floats, Matrix
from models.parts import Part
from training.classifier import Classifier
from training.tree_export import export_booster


@dataclass
class DefaultTrees(Classifier):
    """Slowly boosted shallow trees, whose bounded steps keep rare frauds from upsetting them."""

    trees: int = 400
    depth: int = 4
    rate: float = 0.03
    columns: float = 0.4
    seed: int = 0

    def fit(self, X: Matrix, y: Flags, sample_weight: Floats | None = None) -> Self:
        settings = {
            "objective": "binary:logistic",
            "max_depth": self.depth,
            "learning_rate": self.rate,
            "colsample_bytree": self.columns,
            "max_delta_step": 1,
            "seed": self.seed,
            "nthread": 1,
        }
        rows = xgboost.QuantileDMatrix(X, y, weight=sample_weight, nthread=1)
        self.booster_ = xgboost.train(settings, rows, self.trees)
        return self

    def decision_function(self, X: Matrix) -> Floats:
        return np.asarray(self.booster_.inplace_predict(X, predict_type="margin"), np.float64)

    def export(self, files: dict[str, bytes]) -> Part:
        return export_booster(self.booster_, files)
