import numpy as np
import pytest

from models.features import Features
from models.runner import sigmoid
from training.steps import build

NAMES = ["tree", "forest", "extra-trees", "adaboost", "gradient-boosting", "lightgbm", "catboost"]


def fitted(name, X, y):
    classifier = build({"use": name} | ({} if name == "tree" else {"trees": 10}), 0).fit(X, y)
    files = {}
    return classifier, classifier.export(files).load(files)


def features(matrix):
    return Features(matrix, matrix[:1], np.zeros((len(matrix), 10), np.int32))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("start", [1.1, -3e7])
def test_a_value_on_a_threshold_goes_the_way_that_it_did_in_training(name, start):
    # Consecutive float32 values, of which training sees a third: the rest fall on and by the cuts.
    values = (np.float32(start).view(np.int32) + np.arange(240, dtype=np.int32)).view(np.float32)
    random = np.random.default_rng(0)
    X = random.choice(values[::3], (500, 2))
    classifier, runner = fitted(name, X, random.random(500) < 0.4)
    probes = random.choice(values, (3000, 2))
    trained = classifier.predict_proba(probes)[:, 1]
    assert np.ptp(trained) > 0.01
    np.testing.assert_allclose(sigmoid(runner.logits(features(probes))), trained, atol=1e-6)


@pytest.mark.parametrize("name", ["lightgbm", "catboost"])
def test_shap_values_are_those_of_the_library_that_grew_the_trees(name):
    random = np.random.default_rng(0)
    X = random.normal(size=(500, 4)).astype(np.float32)
    classifier, runner = fitted(name, X, X[:, 0] * X[:, 1] + X[:, 2] > 0.5)
    if name == "lightgbm":
        own = classifier.model_.booster_.predict(X[:20], pred_contrib=True)
    else:
        import catboost

        own = classifier.model_.get_feature_importance(catboost.Pool(X[:20]), type="ShapValues")
    ours = runner.contributions(features(X[:20]), exact=True)
    np.testing.assert_allclose(ours, own[:, :-1], atol=1e-4)
