from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from models.errors import UserError
from tests.made_up import QUICK, made_up, recipe_of
from training.fit import fit
from training.folds import assign_folds
from training.search import Search, best_step
from training.thresholds import ThresholdRule
from training.weights import repeats

TREES = {"use": "xgboost", "trees": 20}


def test_the_same_seed_gives_the_same_model_and_another_seed_another():
    recipe, examples = recipe_of({"use": "smote"}, {"use": "forest", "trees": 5}), made_up()
    first, again, other = (fit(recipe, examples, seed=seed).model for seed in (1, 1, 2))
    assert (first.spec, first.files) == (again.spec, again.files)
    assert first.files != other.files


def test_ten_frauds_are_enough_and_nine_are_refused_with_the_counts():
    examples = made_up(100)
    assert len(fit(recipe_of(TREES), examples).held_out.scores) == 100
    with pytest.raises(UserError, match="has 9 and 81"):
        fit(recipe_of(TREES), examples[:90])


def test_features_that_never_vary_are_refused():
    examples = made_up(100)
    examples.features.matrix[:] = 1
    with pytest.raises(UserError, match="nothing to learn from"):
        fit(recipe_of({"use": "select"}, {"use": "catboost"}), examples)


def test_held_out_scores_come_from_models_that_never_saw_the_rows():
    noise = made_up(1000, every=4, shift=0)
    noise = replace(noise, fraud=np.random.default_rng(0).permutation(noise.fraud))
    fitted = fit(recipe_of({"use": "random-oversample"}, {"use": "tree"}), noise)
    assert roc_auc_score(noise.fraud, fitted.model.score(noise.features).static) > 0.99
    assert roc_auc_score(noise.fraud, fitted.held_out.scores.static) < 0.6


def test_a_pattern_in_only_the_last_frauds_is_learnt():
    def mirrored(examples, start):
        examples.features.matrix[np.flatnonzero(examples.fraud)[start:], :2] *= -1
        return examples

    trees = {"use": "xgboost"}
    model = fit(recipe_of(trees, sequence=[trees]), mirrored(made_up(1500, shift=4), -15)).model
    test = mirrored(made_up(1500, seed=1, shift=4), 0)
    assert model.score(test.features).alert[test.fraud].mean() > 0.6


def test_sampling_genuine_rows_keeps_scores_calibrated_and_a_budget_true():
    examples, test = made_up(4000, every=20, shift=1.5), made_up(4000, every=20, seed=1, shift=1.5)
    rule = ThresholdRule(alerts_per_10000=500)
    fitted = fit(recipe_of(TREES, max_genuine=800), examples, rule=rule)
    assert len(fitted.held_out.examples) == 1000
    assert fitted.held_out.weight.sum() == pytest.approx(4000)
    scores = fitted.model.score(test.features)
    assert scores.fused.mean() == pytest.approx(0.05, abs=0.015)
    assert scores.alert.mean() == pytest.approx(0.05, abs=0.015)


def test_independent_channels_each_alert_on_what_the_other_cannot_see():
    def one_sided(examples):
        frauds = np.flatnonzero(examples.fraud)
        examples.features.matrix[frauds[::2], 0] -= 6
        examples.features.matrix[frauds[1::2], 1] += 6
        return examples

    blind = [
        [{"use": "drop-columns", "names": [name]}, {"use": "tree", "depth": 1}] for name in "ba"
    ]
    recipe = recipe_of(*blind[0], sequence=blind[1], fusion="either")
    model = fit(recipe, one_sided(made_up(shift=6))).model
    test = one_sided(made_up(seed=1, shift=6))
    assert model.score(test.features).alert[test.fraud].mean() > 0.8
    channels = np.array([why.channel for why in model.explain(test.features, test.fraud)])
    assert (channels[::2] == "sequence").mean() > 0.8
    assert (channels[1::2] == "static").mean() > 0.8


def test_a_search_hands_its_best_settings_to_the_final_fit():
    search = Search(use="random", space={"columns": (0.01, 1.0)})
    step, examples = TREES | {"trees": 1}, made_up()
    searched = fit(recipe_of(step | {"columns": 0.01}, search=search), examples).model
    assert searched.files == fit(recipe_of(step), examples).model.files


@pytest.mark.parametrize("use", ["genetic", "random"])
def test_a_search_tries_each_setting_once_within_its_budget_and_returns_the_best(use):
    def run():
        tried = []

        def fitness(step):
            tried.append((step["x"], step["y"]))
            return step["x"] + step["y"]

        space = dict.fromkeys("xy", tuple(range(10))) | {"fixed": (1,)}
        return best_step(Search(use=use, space=space), QUICK, fitness, 0), tried

    best, tried = run()
    assert 6 < len(tried) == len(set(tried)) <= 36
    assert best["x"] + best["y"] == max(map(sum, tried))
    assert run() == (best, tried)


@pytest.mark.parametrize("frauds", [10, 11, 47, 300])
@pytest.mark.parametrize("folds", [2, 3, 10])
def test_every_fold_holds_both_classes_even_where_frauds_come_first(frauds, folds):
    fraud = np.arange(1000) < frauds
    fold = assign_folds(fraud, folds)
    assert set(fold[fraud]) == set(fold[~fraud]) == set(range(folds))


def test_rows_are_repeated_by_emphasis_within_a_bound():
    fraud = np.array([True, True, False, False])
    assert repeats(fraud, np.array([1.0, 3, 1, 1])).tolist() == [0, 1, 1, 1, 2, 3]
    assert np.bincount(repeats(fraud, np.array([1e9, 3e9, 0.1, 0.1]))).tolist() == [2, 6, 1, 1]
