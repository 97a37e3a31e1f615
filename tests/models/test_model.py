import subprocess
import sys
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from models.features import feature_names
from tests.made_up import SCHEMA, made_up, recipe_of, shrunk
from training.fit import fit

TEST = made_up(5000, seed=1, kinds=("shop", "unseen", ""))


@pytest.fixture(scope="module")
def model():
    return fit(shrunk("default"), made_up()).model


def test_scores_do_not_depend_on_the_batch(model):
    whole = model.score(TEST.features)
    for rows in (slice(1), slice(4090, 4100), np.array([4999, 7, 7])):
        for name in ("static", "sequence", "fused"):
            some = getattr(model.score(TEST.features[rows]), name)
            np.testing.assert_allclose(some, getattr(whole, name)[rows], atol=1e-6)


def test_an_empty_batch_has_no_scores_and_no_reasons(model):
    assert len(model.score(TEST.features[:0])) == 0
    assert model.explain(TEST.features, np.array([], int)) == []


def test_wild_values_give_finite_scores_and_reasons(model):
    random, features = np.random.default_rng(0), TEST.features
    wild = np.float32([np.nan, 1e18, -1e18, np.inf, 0])
    matrix, steps = (random.choice(wild, rows.shape) for rows in (features.matrix, features.steps))
    features = replace(features, matrix=matrix, steps=steps)
    scores = model.score(features)
    assert all(((s >= 0) & (s <= 1)).all() for s in (scores.static, scores.sequence, scores.fused))
    reasons = [reason for why in model.explain(features, slice(500)) for reason in why.reasons]
    assert np.isfinite([(reason.contribution, reason.value or 0) for reason in reasons]).all()


def test_another_threshold_changes_only_the_copys_alerts(model):
    assert model.with_threshold(0).score(TEST.features).alert.all()
    assert not model.score(TEST.features).alert.all()


@pytest.mark.parametrize(
    ("steps", "methods"),
    [
        ([{"use": "select", "keep": 4}, {"use": "min-max"}, {"use": "forest"}], "shap tree-path"),
        ([{"use": "standardize"}, {"use": "logistic"}], "occlusion deviation"),
    ],
)
def test_a_flood_of_alerts_gets_a_cheaper_method_that_still_finds_the_cause(
    monkeypatch, steps, methods
):
    monkeypatch.setattr("models.reasons.SHAP_BUDGET_US", 20.0)
    model = fit(recipe_of(*steps, sequence=steps), made_up(shift=5)).model
    test = made_up(5000, seed=1, shift=5)
    found = model.explain(test.features, test.fraud)
    assert [found[0].method, found[-1].method] == methods.split()
    assert np.mean([why.reasons[0].feature in ("a", "b") for why in found]) > 0.9
    for why, row in zip(found, test.features.matrix[test.fraud], strict=True):
        assert why.reasons[0].value == row[feature_names(SCHEMA).index(why.reasons[0].feature)]


def test_a_category_is_learnt_and_named_as_one_reason():
    examples = made_up(kinds=("shop", "web", "phone", "mail"), shift=0)
    codes = examples.features.matrix[:, feature_names(SCHEMA).index("kind")]
    examples = replace(examples, fraud=codes == codes[0])
    model = fit(recipe_of({"use": "xgboost", "trees": 10}), examples).model
    np.testing.assert_array_equal(model.score(examples.features).alert, examples.fraud)
    reason = model.explain(examples.features, slice(1))[0].reasons[0]
    assert (reason.feature, reason.value) == ("kind", codes[0])


def test_serving_works_without_torch_scikit_learn_or_the_training_code(model, tmp_path):
    (tmp_path / "model").write_bytes(msgspec.json.encode([SCHEMA, model.spec, model.files]))
    np.savez(tmp_path / "features", **vars(TEST.features))
    script = """if True:
        import pathlib, sys, msgspec, numpy
        sys.modules.update(torch=None, sklearn=None, training=None)
        from models.model import Features, Model, Schema, Spec
        folder, kind = pathlib.Path(sys.argv[1]), tuple[Schema, Spec, dict[str, bytes]]
        model = Model(*msgspec.json.decode((folder / "model").read_bytes(), type=kind))
        features = Features(**numpy.load(folder / "features.npz"))
        print(len(model.explain(features, model.score(features).alert)))
    """
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    assert int(output) == model.score(TEST.features).alert.sum() > 0
