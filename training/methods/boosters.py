"""XGBoost, LightGBM and CatBoost. The last two are imported when they are fitted."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import xgboost
from msgspec import Meta

from models.arrays import Floats, Matrix
from models.parts import Part
from training.methods.bounds import Count, Depth, Positive, Share
from training.methods.grown_trees import Tree, export_trees
from training.methods.wrapped import Wrapped
from training.tree_export import export_booster


@dataclass
class XGBoost(Wrapped):
    """XGBoost. Each tree sees a share of the `rows` and of the `columns`."""

    trees: Count = 100
    depth: Depth = 6
    rate: Share = 0.1
    rows: Share = 1.0
    columns: Share = 1.0
    l2: Positive = 1.0
    seed: int = 0

    takes_missing = True

    def make(self, X: Matrix) -> Any:
        return xgboost.XGBClassifier(
            n_estimators=self.trees,
            max_depth=self.depth,
            learning_rate=self.rate,
            subsample=self.rows,
            colsample_bytree=self.columns,
            reg_lambda=self.l2,
            random_state=self.seed,
            n_jobs=1,
        )

    def decision_function(self, X: Matrix) -> Floats:
        return np.asarray(self.model_.predict(X, output_margin=True), np.float64)

    def export(self, files: dict[str, bytes]) -> Part:
        return export_booster(self.model_.get_booster(), files)


@dataclass
class LightGbm(Wrapped):
    """LightGBM."""

    trees: Count = 100
    leaves: Annotated[int, Meta(ge=2, le=4096)] = 31
    rate: Share = 0.1
    l2: Positive = 1.0
    seed: int = 0

    def make(self, X: Matrix) -> Any:
        import lightgbm

        return lightgbm.LGBMClassifier(
            n_estimators=self.trees,
            num_leaves=self.leaves,
            learning_rate=self.rate,
            reg_lambda=self.l2,
            random_state=self.seed,
            n_jobs=1,
            deterministic=True,
            force_col_wise=True,
            verbose=-1,
        )

    def decision_function(self, X: Matrix) -> Floats:
        return np.asarray(self.model_.booster_.predict(X, raw_score=True), np.float64)

    def export(self, files: dict[str, bytes]) -> Part:
        described = self.model_.booster_.dump_model()["tree_info"]
        trees = [_lightgbm_tree(tree["tree_structure"]) for tree in described]
        return export_trees(trees, self.n_features_in_, files)


def _lightgbm_tree(root: dict[str, Any]) -> Tree:
    nodes, left = [root], []
    for node in nodes:
        left.append(len(nodes) if "left_child" in node else -1)
        nodes += [node[side] for side in ("left_child", "right_child") if side in node]
    keys = ("split_feature", "threshold", "leaf_value", "leaf_count")
    columns = (np.array([node.get(key, 0) for node in nodes]) for key in keys)
    return Tree(np.array(left), np.array(left) + 1, *columns)


@dataclass
class CatBoost(Wrapped):
    """CatBoost."""

    trees: Count = 200
    depth: Annotated[int, Meta(ge=1, le=12)] = 6
    rate: Share = 0.1
    l2: Positive = 3.0
    seed: int = 0

    def make(self, X: Matrix) -> Any:
        import catboost

        return catboost.CatBoostClassifier(
            iterations=self.trees,
            depth=self.depth,
            learning_rate=self.rate,
            l2_leaf_reg=self.l2,
            random_seed=self.seed,
            thread_count=1,
            allow_writing_files=False,
            verbose=False,
        )

    def decision_function(self, X: Matrix) -> Floats:
        return np.asarray(self.model_.predict(X, "RawFormulaVal", thread_count=1), np.float64)

    def export(self, files: dict[str, bytes]) -> Part:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.json")
            self.model_.save_model(str(path), format="json")
            described = json.loads(path.read_bytes())
        scale, (bias,) = described["scale_and_bias"]
        trees = [_oblivious_tree(tree, scale) for tree in described["oblivious_trees"]]
        return export_trees(trees, self.n_features_in_, files, bias=bias)


def _oblivious_tree(tree: dict[str, Any], scale: float) -> Tree:
    """Every node of a level asks the same. The last split is the highest bit of a leaf's number."""
    splits = [
        split for level, split in enumerate((tree["splits"] or [])[::-1]) for _ in range(2**level)
    ]
    inner, leaves = len(splits), len(splits) + 1
    left = np.append(2 * np.arange(inner) + 1, np.full(leaves, -1))
    return Tree(
        left,
        left + 1,
        np.array([split["float_feature_index"] for split in splits] + [0] * leaves),
        np.array([split["border"] for split in splits] + [0] * leaves, np.float32).astype(float),
        np.append(np.zeros(inner), scale * np.array(tree["leaf_values"])),
        np.append(np.zeros(inner), tree["leaf_weights"]),
    )
