from dataclasses import replace

import numpy as np
import pytest

from models.features import Features
from training import hard_rows
from training.default_network import DefaultNetwork
from training.default_trees import DefaultTrees
from training.fusion import fit_blend
from training.metrics import average_precision


def in_sequence(matrix):
    steps = np.vstack([np.full_like(matrix[:1], np.nan), matrix])
    places = np.maximum(np.arange(len(matrix))[:, None] + np.arange(-8, 2), 0)
    return Features(matrix, steps, places.astype(np.int32))


def patterns(seed, new_frauds, rows=4000):
    """100 frauds are high in two columns, and the last few are low in them."""
    matrix = np.random.default_rng(seed).normal(size=(rows, 8)).astype(np.float32)
    old, new = np.arange(rows) % (rows // 100) == 0, np.zeros(rows, bool)
    new[-1 : -20 * new_frauds : -20] = True
    matrix[old, :2] += 3.5
    matrix[new, :2] -= 3.5
    return in_sequence(matrix), old, new


def fitted(step, features, fraud, emphasis=None):
    """A function from features to the log-odds that would be served."""
    files = {}
    step.fit(features if step.reads_sequences else features.matrix, fraud, emphasis)
    return step.export(files).load(files).logits


STEPS = [DefaultTrees(trees=60, rate=0.15, extra_trees=20), DefaultNetwork(batches=150, rate=0.03)]


@pytest.mark.parametrize("step", STEPS, ids=["trees", "network"])
def test_ten_new_frauds_teach_a_second_pattern_and_the_first_stays(step):
    train, old, new = patterns(0, 10)
    test, test_old, test_new = patterns(1, 50)
    logits = fitted(step, train, old | new)(test)
    assert average_precision(test_new[~test_old], logits[~test_old]) > 0.85
    assert average_precision(test_old[~test_new], logits[~test_new]) > 0.95


@pytest.mark.parametrize("step", STEPS, ids=["trees", "network"])
def test_frauds_with_no_emphasis_teach_nothing(step):
    train, old, new = patterns(0, 30)
    test, test_old, test_new = patterns(1, 50)
    logits = fitted(step, train, old | new, np.where(new, 0.0, 1.0))(test)
    assert average_precision(test_new[~test_old], logits[~test_old]) < 0.1


@pytest.mark.parametrize("step", STEPS, ids=["trees", "network"])
def test_columns_that_go_missing_for_the_first_time_do_not_look_like_fraud(step):
    train, old, new = patterns(0, 30)
    blank = in_sequence(np.full((20, 8), np.nan, np.float32))
    assert fitted(step, train, old | new)(blank).max() < -3


def test_the_network_learns_what_only_earlier_transactions_show():
    features, marked, _ = patterns(0, 0)
    fraud = np.roll(marked, 2)
    logits = fitted(DefaultNetwork(batches=150, rate=0.03), features[:3000], fraud[:3000])
    assert average_precision(fraud[3000:], logits(features[3000:])) > 0.8


def test_served_trees_equal_the_libraries_with_missing_values():
    features, old, new = patterns(0, 30)
    matrix = features.matrix.round(1)
    matrix[::3, 0] = np.nan
    step = DefaultTrees(trees=20, extra_trees=10)
    logits = fitted(step, replace(features, matrix=matrix), old | new)
    matrix[::7, 1] = np.nan
    served = logits(replace(features, matrix=matrix))
    np.testing.assert_allclose(served, step.decision_function(matrix), atol=1e-5)


def test_the_sample_keeps_hard_rows_and_its_weights_stand_for_the_rest(monkeypatch):
    monkeypatch.setattr(hard_rows, "FEWEST_ROWS", 2000)
    features, fraud, _ = patterns(0, 0, rows=40_000)
    lookalikes = np.arange(1, 40_000, 2000)
    features.matrix[lookalikes, :2] += 3.5
    emphasis = np.where(np.arange(40_000) < 30_000, 1.0, 3.0)
    rows, weight = hard_rows.sample_hard_rows(features.matrix, fraud, emphasis, seed=0)
    assert len(rows) < 2300
    assert set(rows) >= set(np.flatnonzero(fraud))
    assert np.isin(lookalikes, rows).mean() > 0.8
    assert np.bincount(rows >= 30_000, weight) == pytest.approx([30_000, 30_000], rel=0.12)


def test_the_blend_is_calibrated_and_leans_to_the_channel_that_knows_more():
    random = np.random.default_rng(0)
    truth = random.normal(-3, 2, 50_000)
    fraud = random.random(50_000) < 1 / (1 + np.exp(-truth))
    vague, sharp = truth + random.normal(0, 2, 50_000), 3 * truth + 5
    blend = fit_blend(vague, sharp, fraud, np.ones(50_000))
    assert blend.sequence_weight > 3 * blend.static_weight
    fused = blend.fuse(blend.static(vague), blend.sequence(sharp))
    assert np.abs(fused - truth).mean() < 0.2
