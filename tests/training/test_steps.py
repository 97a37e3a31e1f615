"""One contract for every step that a recipe may name."""

from dataclasses import replace

import msgspec
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from models.encoding import Encoder
from models.model import run
from models.parts import Part
from models.runner import sigmoid
from tests.made_up import SCHEMA, made_up, small
from training.channel import Stage
from training.encoding import fit_encoding
from training.fit import first_stage
from training.steps import STEPS, build, describe_step
from training.weights import fit_weighted

MEMBERS = [{"use": "forest"}, {"use": "logistic"}, {"use": "xgboost"}]
DETECTORS = ["one-class-svm", "lof", "isolation-forest", "elliptic-envelope"]
EVERY = [
    *({"use": name} for name in STEPS if name not in ("vote", "stack")),
    {"use": "vote", "members": MEMBERS},
    {"use": "stack", "members": MEMBERS, "top": {"use": "forest"}},
    *({"use": "recurrent", "cell": cell} for cell in ("gru", "rnn")),
    *({"use": "smote", "spare": detector} for detector in DETECTORS),
    {"use": "mlp", "activation": "tanh"},
    {"use": "select", "keep": 5},
]
EVERY = [small(step) for step in EVERY]
CLASSIFIERS = [step for step in EVERY if hasattr(build(step, 0), "predict_proba")]


def each(steps):
    names = ["-".join(v for v in step.values() if isinstance(v, str)) for step in steps]
    return pytest.mark.parametrize("step", steps, ids=names)


@pytest.fixture(scope="module")
def stages() -> tuple[Stage, Stage]:
    train, test = made_up(400), made_up(200, seed=1)
    encoder = Encoder(fit_encoding(SCHEMA, train.features.matrix))
    return first_stage(train, encoder), first_stage(test, encoder)


def served(step, stage):
    """The step in a channel, through JSON as a stored model goes."""
    files = {}
    steps = [step] if step in CLASSIFIERS else [step, small({"use": "xgboost"})]
    if step["use"] == "bilstm":
        # It needs hundreds of batches to find two columns among twenty.
        stage = stage.after([{"use": "select", "by": ["correlation"], "keep": 3}], 0)
    part = stage.after(steps[:-1], 0).finish(steps[-1], 0, files)
    return msgspec.json.decode(msgspec.json.encode(part), type=Part).load(files)


@each(EVERY)
def test_a_step_is_a_documented_estimator_that_can_be_cloned(step):
    estimator = build(step, 7)
    assert clone(estimator).get_params() == estimator.get_params()
    assert estimator.get_params().get("seed", 7) == 7
    assert describe_step(step["use"])["about"].endswith(".")


@each(EVERY)
def test_a_step_learns_repeatably_and_scores_any_row_in_any_batch(step, stages):
    train, test = stages
    before = train.features.matrix.copy()
    runner = served(step, train)
    scores = sigmoid(run(runner, test.features))
    np.testing.assert_array_equal(train.features.matrix, before)
    assert roc_auc_score(test.fraud, scores) > 0.8
    np.testing.assert_array_equal(sigmoid(run(served(step, train), test.features)), scores)
    alone = [sigmoid(run(runner, test.features[n : n + 1]))[0] for n in range(20)]
    np.testing.assert_allclose(alone, scores[:20], atol=1e-6)

    random, wild = np.random.default_rng(0), np.float32([np.nan, 1e18, -1e18, 0])
    matrix, steps = (
        random.choice(wild, a.shape) for a in (test.features.matrix, test.features.steps)
    )
    assert np.isfinite(run(runner, replace(test.features, matrix=matrix, steps=steps))).all()


@each(EVERY)
def test_a_step_copes_with_five_frauds_and_five_genuine_rows(step, stages):
    train, test = stages
    few = np.sort([*np.flatnonzero(train.fraud)[:5], *np.flatnonzero(~train.fraud)[:5]])
    assert np.isfinite(run(served(step, train[few]), test.features)).all()


@each(EVERY)
def test_a_step_trains_on_one_column_and_on_wild_ones(step, stages):
    train, test = stages
    matrix = train.features.matrix.copy()
    matrix[:, 2], matrix[::50, 3], matrix[::2, 4] = np.nan, 1e18, 1e-30
    wild = replace(train, features=replace(train.features, matrix=matrix))[:150]
    others = sorted({name for name, _ in train.labels} - {"a"})
    for stage in (wild, wild.after([{"use": "drop-columns", "names": others}], 0)):
        assert np.isfinite(run(served(step, stage), test.features)).all()


@each(CLASSIFIERS)
def test_served_scores_equal_the_training_librarys(step, stages):
    steps = [{"use": "fill-missing"}, {"use": "standardize"}]
    stage = stages[0].after(steps, 0)
    classifier, files = build(step, 0), {}
    features = stages[0].features if classifier.reads_sequences else stage.features
    rows = features if classifier.reads_sequences else features.matrix
    weight = np.where(np.arange(len(rows)) % 7, 1.0, 2.0)
    fit_weighted(classifier, rows[:300], stage.fraud[:300], weight[:300])
    runner = classifier.export(files).load(files)
    trained = classifier.predict_proba(rows)[:, 1]
    np.testing.assert_allclose(sigmoid(run(runner, features)), trained, atol=1e-5)


@each([step for step in CLASSIFIERS if step["use"] not in ("vote", "stack")])
def test_emphasis_draws_a_classifier_to_its_rows(step, stages):
    train = stages[0]
    # Each fraud appears again as genuine, so only the emphasis can decide between the two.
    frauds = np.flatnonzero(train.fraud)
    both = train[np.concatenate([np.arange(len(train.fraud)), frauds])]
    both = replace(both, fraud=np.append(train.fraud, np.zeros(len(frauds), bool)))
    means = []
    for emphasised in (both.fraud, np.arange(len(both.fraud)) >= len(train.fraud)):
        runner = served(step, replace(both, emphasis=np.where(emphasised, 4.0, 1.0)))
        means.append(run(runner, stages[0].features[frauds]).mean())
    assert means[0] > means[1]
