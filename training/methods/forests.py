"""scikit-learn's tree models."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from msgspec import Meta
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier

from models.arrays import Floats, Matrix
from models.parts import Part
from models.runner import logit
from training.methods.bounds import Count, Depth, Share
from training.methods.grown_trees import Tree, export_trees
from training.methods.wrapped import Wrapped


def _tree(fitted: Any, value: Floats) -> Tree:
    t = fitted.tree_
    return Tree(
        t.children_left, t.children_right, t.feature, t.threshold, value, t.weighted_n_node_samples
    )


@dataclass
class DecisionTree(Wrapped):
    """One decision tree."""

    depth: Depth | None = None
    min_split: Annotated[int, Meta(ge=2)] = 2
    min_leaf: Count = 1
    criterion: Literal["gini", "entropy"] = "gini"
    seed: int = 0

    def make(self, X: Matrix) -> Any:
        return DecisionTreeClassifier(**self._growth())

    def _growth(self) -> dict[str, Any]:
        return {
            "max_depth": self.depth,
            "min_samples_split": self.min_split,
            "min_samples_leaf": self.min_leaf,
            "criterion": self.criterion,
            "random_state": self.seed,
        }

    def decision_function(self, X: Matrix) -> Floats:
        return logit(self.model_.predict_proba(X)[:, 1])

    def export(self, files: dict[str, bytes]) -> Part:
        members = getattr(self.model_, "estimators_", [self.model_])
        trees = [_tree(member, member.tree_.value[:, 0, 1] / len(members)) for member in members]
        return export_trees(trees, self.n_features_in_, files, output="probability")


@dataclass
class Forest(DecisionTree):
    """A random forest."""

    trees: Count = 100
    columns: Literal["sqrt", "log2"] = "sqrt"

    library: ClassVar[Any] = ensemble.RandomForestClassifier

    def make(self, X: Matrix) -> Any:
        return self.library(self.trees, max_features=self.columns, **self._growth())


class ExtraTrees(Forest):
    """Extremely randomised trees."""

    library = ensemble.ExtraTreesClassifier


@dataclass
class AdaBoost(Wrapped):
    """AdaBoost over stumps."""

    trees: Count = 50
    rate: Share = 1.0
    seed: int = 0

    def make(self, X: Matrix) -> Any:
        return ensemble.AdaBoostClassifier(
            n_estimators=self.trees, learning_rate=self.rate, random_state=self.seed
        )

    def export(self, files: dict[str, bytes]) -> Part:
        says = 2 * self.model_.estimator_weights_ / self.model_.estimator_weights_.sum()
        trees = [
            _tree(stump, np.where(stump.tree_.value[:, 0].argmax(1), say, -say))
            for stump, say in zip(self.model_.estimators_, says, strict=False)
        ]
        return export_trees(trees, self.n_features_in_, files)


@dataclass
class GradientBoosting(Wrapped):
    """scikit-learn's gradient boosting."""

    trees: Count = 100
    depth: Depth = 3
    rate: Share = 0.1
    seed: int = 0

    def make(self, X: Matrix) -> Any:
        return ensemble.GradientBoostingClassifier(
            n_estimators=self.trees,
            max_depth=self.depth,
            learning_rate=self.rate,
            random_state=self.seed,
        )

    def export(self, files: dict[str, bytes]) -> Part:
        members = self.model_.estimators_[:, 0]
        trees = [_tree(member, self.rate * member.tree_.value[:, 0, 0]) for member in members]
        genuine, fraud = self.model_.init_.class_prior_
        return export_trees(trees, self.n_features_in_, files, bias=float(np.log(fraud / genuine)))
