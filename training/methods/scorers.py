"""Ways to score each feature's worth. Higher is better, and the scale is each scorer's own."""

import warnings
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import xgboost
from scipy import stats
from sklearn import ensemble, feature_selection, inspection, linear_model, preprocessing
from sklearn.model_selection import train_test_split

from models.arrays import Flags, Floats, Matrix

TREES = 50
BINS = 10
ScorerName = Literal[
    "information-value",
    "information-gain",
    "chi-square",
    "correlation",
    "shapiro",
    "l1-logistic",
    "rfe",
    "forest",
    "forest-permutation",
    "extra-trees",
    "xgboost",
]


def _tables(X: Matrix, y: Flags) -> list[Floats]:
    """For each column, how many genuine rows and frauds fall in each of its deciles."""
    tables: list[Floats] = []
    for column in X.T:
        edges = np.unique(np.quantile(column, np.linspace(0, 1, BINS + 1)[:-1], method="lower"))
        bins = np.unique(np.searchsorted(edges, column), return_inverse=True)[1]
        tables.append(np.array([np.bincount(bins, weights=side) for side in (~y, y)], float))
    return tables


def _information_value(X: Matrix, y: Flags, seed: int) -> Any:
    values = []
    for table in _tables(X, y):
        genuine, fraud = (table + 0.5) / (table + 0.5).sum(1, keepdims=True)
        values.append(((genuine - fraud) * np.log(genuine / fraud)).sum())
    return values


def _chi_square(X: Matrix, y: Flags, seed: int) -> Any:
    return [stats.chi2_contingency(table).statistic for table in _tables(X, y)]


def _logistic(seed: int, **settings: float) -> Any:
    return linear_model.LogisticRegression(solver="liblinear", random_state=seed, **settings)


def _l1_logistic(X: Matrix, y: Flags, seed: int) -> Any:
    """The mean size of each coefficient as the penalty is raised."""
    scaled = preprocessing.StandardScaler().fit_transform(X.astype(np.float64))
    fits = (_logistic(seed, C=c, l1_ratio=1.0, tol=0.01).fit(scaled, y) for c in (1, 0.1, 0.01))
    return np.mean([np.abs(fit.coef_[0]) for fit in fits], axis=0)


def _rfe(X: Matrix, y: Flags, seed: int) -> Any:
    scaled = preprocessing.StandardScaler().fit_transform(X.astype(np.float64))
    step = max(1, X.shape[1] // 30)
    rfe = feature_selection.RFE(_logistic(seed, tol=0.01), n_features_to_select=1, step=step)
    return -rfe.fit(scaled, y).ranking_


def _forest_permutation(X: Matrix, y: Flags, seed: int) -> Any:
    """What shuffling a column costs a forest on rows that it has not seen."""
    fit_X, test_X, fit_y, test_y = train_test_split(
        X, y, test_size=0.3, stratify=y, random_state=seed
    )
    forest = ensemble.RandomForestClassifier(TREES, random_state=seed).fit(fit_X, fit_y)
    return inspection.permutation_importance(
        forest, test_X, test_y, scoring="neg_brier_score", n_repeats=2, random_state=seed
    ).importances_mean


def _importance(make: Callable[..., Any]) -> Callable[[Matrix, Flags, int], Any]:
    def score(X: Matrix, y: Flags, seed: int) -> Any:
        return make(n_estimators=TREES, n_jobs=1, random_state=seed).fit(X, y).feature_importances_

    return score


_SCORERS: dict[ScorerName, Callable[[Matrix, Flags, int], Any]] = {
    "information-value": _information_value,
    "information-gain": lambda X, y, seed: feature_selection.mutual_info_classif(
        X, y, random_state=seed
    ),
    "chi-square": _chi_square,
    "correlation": lambda X, y, _: np.abs(feature_selection.r_regression(X.astype(np.float64), y)),
    "shapiro": lambda X, _, __: [stats.shapiro(column).statistic for column in X.T],
    "l1-logistic": _l1_logistic,
    "rfe": _rfe,
    "forest": _importance(ensemble.RandomForestClassifier),
    "forest-permutation": _forest_permutation,
    "extra-trees": _importance(ensemble.ExtraTreesClassifier),
    "xgboost": _importance(xgboost.XGBClassifier),
}


def score_features(name: ScorerName, X: Matrix, y: Flags, seed: int) -> Floats:
    """The scores, brought to lie between 0 and 1. X has two columns or more, and none constant."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*computed p-value may not be accurate")
        scores = np.nan_to_num(np.asarray(_SCORERS[name](X, y, seed), np.float64))
    scaled: Floats = preprocessing.minmax_scale(scores)
    return scaled
