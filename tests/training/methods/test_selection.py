from typing import get_args

import numpy as np
import pytest
from sklearn import decomposition, preprocessing

from models.errors import UserError
from training.methods.scorers import ScorerName, score_features
from training.methods.selection import Select, closeness
from training.steps import build

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 4)).astype(np.float32)
Y = X[:, 2] > 1
SCORES = np.array([[1.0, 0.9, 0.2, 0.0], [0.0, 0.9, 1.0, 0.1], [0.3, 1.0, 0.4, 0.0]])


@pytest.mark.parametrize("name", sorted(set(get_args(ScorerName)) - {"shapiro"}))
def test_a_scorer_puts_the_telling_column_first(name):
    assert score_features(name, X, Y, 0).argmax() == 2


@pytest.mark.parametrize("name", ["information-value", "chi-square"])
def test_a_binned_scorer_sees_a_flag_however_rare_or_common(name):
    for flag in (X[:, 0] > 1.8, X[:, 0] < 1.8):
        with_flag = np.column_stack([X[:, 1:], flag])
        assert score_features(name, with_flag, X[:, 0] > 1.8, 0).argmax() == 3


def test_shapiro_puts_the_normal_column_first():
    assert score_features("shapiro", X ** np.array([3, 1, 2, 5]), Y, 0).argmax() == 1


def test_topsis_closeness_is_the_share_of_distance_from_the_worst():
    scores = np.array([[1.0, 0.0, 0.6], [1.0, 0.0, 0.0]])
    np.testing.assert_allclose(closeness(scores), [1, 0, 0.6 / (0.6 + np.hypot(0.4, 1))])


@pytest.mark.parametrize(
    ("settings", "kept"),
    [
        ({"combine": "topsis", "keep": 2}, [1, 2]),
        ({"combine": "rank", "keep": 1}, [1]),
        ({"combine": "union", "keep": (1, 1, 1)}, [0, 1, 2]),
        ({"combine": "vote", "keep": 2, "votes": 3}, [1]),
        ({"combine": "vote", "keep": 2, "votes": 2}, [1, 2]),
    ],
)
def test_rankings_combine_as_named(settings, kept):
    select = Select(by=("forest",) * 3, **settings)
    assert np.flatnonzero(select.choose(SCORES)).tolist() == kept


@pytest.mark.parametrize(
    ("name", "library"),
    [
        ("standardize", preprocessing.StandardScaler()),
        ("min-max", preprocessing.MinMaxScaler()),
        ("robust-scale", preprocessing.RobustScaler()),
        ("pca", decomposition.PCA()),
    ],
)
def test_a_transform_equals_scikit_learns(name, library):
    ours = build({"use": name}, 0).fit_transform(X, Y)
    np.testing.assert_allclose(ours, library.fit_transform(X.astype(float)), atol=1e-5)


def test_capping_cuts_outliers_and_spares_a_rare_flag():
    rows = np.float32([[0, 0], [1, 0], [2, 0], [3, 0], [100, 1]])
    assert build({"use": "cap-iqr"}, 0).fit_transform(rows, Y[:5])[-1].tolist() == [6, 1]


def test_of_two_correlated_columns_the_later_goes():
    rows = np.column_stack([X[:, 0], X[:, 1], -2 * X[:, 0]])
    assert build({"use": "drop-correlated"}, 0).fit(rows, Y).transform_.columns == (0, 1)


def test_columns_are_dropped_by_name_or_part_and_a_wrong_name_is_refused():
    labels = [("a", ""), ("hour", "time"), ("cost", "amount"), ("b", "")]
    step = {"use": "drop-columns", "names": ["b"], "parts": ["time"]}
    assert build(step, 0).fit(X, Y, labels).transform_.columns == (0, 2)
    with pytest.raises(UserError, match="Did you mean 'cost'"):
        build(step | {"names": ["costs"]}, 0).fit(X, Y, labels)
