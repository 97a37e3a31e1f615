"""The default recipe's static channel."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import msgspec
import numpy as np
import orjson
import xgboost
from sklearn.ensemble import ExtraTreesClassifier

from models.arrays import Flags, Floats, Matrix
from models.parts import Mean, Part
from training.classifier import Classifier
from training.hard_rows import sample_hard_rows
from training.methods.bounds import Count, Depth, Share
from training.methods.grown_trees import Tree, export_trees
from training.tree_export import export_booster

PRIOR_ROWS = 2
"""An extra tree's leaf is taken to hold this many more rows, at the overall fraud rate."""


@dataclass
class DefaultTrees(Classifier):
    """XGBoost and extra trees, whose log-odds are averaged.

    Bounded, slow boosting ranks the bulk of the rows well. Extra trees draw tight borders around
    small groups, so they learn a new pattern from a few frauds. `extra_trees = 0` leaves them out.
    """

    trees: Count = 400
    depth: Depth = 4
    rate: Share = 0.04
    columns: Share = 0.35
    extra_trees: Annotated[int, msgspec.Meta(ge=0)] = 100
    extra_leaves: Annotated[int, msgspec.Meta(ge=2)] = 128
    extra_share: Share = 0.45
    seed: int = 0

    fits_on_any_thread = True

    def fit(self, X: Matrix, y: Flags, sample_weight: Floats | None = None) -> Self:
        emphasis = np.ones(len(y)) if sample_weight is None else sample_weight
        rows, weight = sample_hard_rows(X, y, emphasis, self.seed)
        X, y = X[rows], y[rows]
        rarer = min(weight[y].sum(), weight[~y].sum())
        # Of a few columns, a small share would leave a tree nothing to combine.
        columns = min(1.0, max(self.columns, 5 / X.shape[1]))
        settings = {
            "objective": "binary:logistic",
            "max_depth": self.depth,
            "learning_rate": self.rate,
            "colsample_bytree": columns,
            "subsample": 0.7,
            "max_delta_step": 1,
            "min_child_weight": min(3, rarer / 50),
            "reg_lambda": 5,
            "seed": self.seed,
            "nthread": 1,
        }
        # Bins cut by weight would put the frauds and the hard rows together in one coarse bin.
        bins = xgboost.QuantileDMatrix(X, nthread=1)
        data = xgboost.QuantileDMatrix(X, y, weight=weight, nthread=1, ref=bins)
        self.booster_ = _with_usual_way(xgboost.train(settings, data, self.trees), X)
        self.n_features_in_, self.forest_ = X.shape[1], []
        if self.extra_trees:
            forest = ExtraTreesClassifier(
                self.extra_trees,
                criterion="entropy",
                max_features=columns,
                max_leaf_nodes=self.extra_leaves,
                min_samples_leaf=2,
                random_state=self.seed,
            )
            self.forest_ = [member.tree_ for member in forest.fit(X, y, weight).estimators_]
        return self

    def decision_function(self, X: Matrix) -> Floats:
        boosted = np.asarray(self.booster_.inplace_predict(X, predict_type="margin"), np.float64)
        if not self.forest_:
            return boosted
        rows = np.ascontiguousarray(X, np.float32)
        bagged = np.mean([_log_odds(tree)[tree.apply(rows)] for tree in self.forest_], axis=0)
        return np.asarray((1 - self.extra_share) * boosted + self.extra_share * bagged)

    def export(self, files: dict[str, bytes]) -> Part:
        boosted = export_booster(self.booster_, files)
        if not self.forest_:
            return boosted
        trees = [
            Tree(
                tree.children_left,
                tree.children_right,
                tree.feature,
                tree.threshold,
                _log_odds(tree) / len(self.forest_),
                tree.weighted_n_node_samples,
                tree.missing_go_to_left.astype(bool),
            )
            for tree in self.forest_
        ]
        bagged = export_trees(trees, self.n_features_in_, files)
        return Mean((boosted, bagged), (1 - self.extra_share, self.extra_share))


def _log_odds(tree: Any) -> Floats:
    """Of each node of a scikit-learn tree."""
    base = tree.value[0, 0]
    counts = tree.value[:, 0] * tree.weighted_n_node_samples[:, None] + PRIOR_ROWS * base
    # Below a tenth of the overall rate, a leaf's rate says little more than how large it is.
    genuine, fraud = np.log(counts / counts.sum(1, keepdims=True) + base.min() / 10).T
    return np.asarray(fraud - genuine)


def _with_usual_way(booster: xgboost.Booster, X: Matrix) -> xgboost.Booster:
    """Send a missing value the way most rows went, where training never saw its column missing.

    XGBoost would send it to one fixed side, so a broken feed could look like a wave of fraud.
    """
    was_missing = np.isnan(X).sum(0) > 0
    whole = orjson.loads(booster.save_raw("json"))
    for tree in whole["learner"]["gradient_booster"]["model"]["trees"]:
        size = np.array(tree["sum_hessian"])
        usual = size[tree["left_children"]] > size[tree["right_children"]]
        learnt = was_missing[tree["split_indices"]]
        tree["default_left"] = np.where(learnt, tree["default_left"], usual).tolist()
    return xgboost.Booster({"nthread": 1}, model_file=bytearray(orjson.dumps(whole)))
