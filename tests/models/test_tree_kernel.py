import json

import numpy as np
import pytest
import xgboost

from models import ubjson
from models.tree_kernel import margins
from models.tree_nodes import Forest
from models.tree_paths import path_shares
from models.tree_shap import TreeShap

SETTINGS = {
    "shallow": {"objective": "binary:logistic", "max_depth": 4},
    "deep": {"objective": "binary:logistic", "max_depth": 14, "min_child_weight": 0},
    "pruned": {"objective": "binary:logistic", "tree_method": "exact", "gamma": 3},
    "bagged": {"objective": "reg:squarederror", "num_parallel_tree": 3, "subsample": 0.5},
    "unsplit": {"objective": "binary:logistic", "gamma": 1e9},
}


@pytest.fixture(scope="module", params=SETTINGS)
def fitted(request):
    """Rounded values fall exactly on thresholds, and the last column is missing only later."""
    random = np.random.default_rng(0)
    matrix = random.normal(size=(1000, 7)).round(1).astype(np.float32)
    fraud = matrix[:, 0] * matrix[:, 1] + matrix[:, 6] + random.normal(size=1000) > 1
    matrix[:, :6][random.random((1000, 6)) < 0.15] = np.nan
    settings = SETTINGS[request.param] | {"nthread": 1}
    booster = xgboost.train(settings, xgboost.DMatrix(matrix, fraud, nthread=1), 15)
    matrix[::5, 6], matrix[1], matrix[2], matrix[3] = np.nan, np.nan, 1e18, -1e18
    return booster, matrix[:333]


def test_margins_equal_xgboosts(fitted):
    booster, matrix = fitted
    expected = booster.inplace_predict(matrix, predict_type="margin")
    np.testing.assert_allclose(margins(Forest.of(booster), matrix), expected, atol=1e-5)


@pytest.mark.parametrize("size", [1, 17, 64, 65])
def test_a_margin_does_not_depend_on_the_batch(fitted, size):
    booster, matrix = fitted
    forest = Forest.of(booster)
    parts = [margins(forest, matrix[start : start + size]) for start in range(0, len(matrix), size)]
    np.testing.assert_array_equal(np.concatenate(parts), margins(forest, matrix))


def test_shap_values_equal_xgboosts(fitted):
    booster, matrix = fitted
    expected = booster.predict(xgboost.DMatrix(matrix, nthread=1), pred_contribs=True)[:, :-1]
    np.testing.assert_allclose(TreeShap(Forest.of(booster))(matrix), expected, atol=2e-5)


def test_path_shares_equal_xgboosts(fitted):
    booster, matrix = fitted
    rows = xgboost.DMatrix(matrix, nthread=1)
    expected = booster.predict(rows, pred_contribs=True, approx_contribs=True)[:, :-1]
    np.testing.assert_allclose(path_shares(Forest.of(booster), matrix), expected, atol=2e-6)


def test_the_binary_format_reads_as_xgboosts_json_does(fitted):
    def rounded(text):
        return json.loads(text, parse_float=np.float32)

    booster, _ = fitted
    read = ubjson.loads(bytes(booster.save_raw("ubj")))
    assert rounded(json.dumps(read, default=np.ndarray.tolist)) == rounded(booster.save_raw("json"))


def test_a_model_that_is_cut_short_is_refused(fitted):
    stored = bytes(fitted[0].save_raw("ubj"))
    for size in range(0, len(stored), len(stored) // 20):
        with pytest.raises(ValueError):
            Forest.parse(stored[:size])


def test_rows_of_another_width_are_refused(fitted):
    booster, matrix = fitted
    with pytest.raises(ValueError, match="7 columns"):
        margins(Forest.of(booster), matrix[:, :3])
