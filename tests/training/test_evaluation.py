import numpy as np
import pytest
from scipy import stats

from training.evaluation import Judged, Result, anova, figures
from training.metrics import average_precision

FRAUD = np.arange(1000) % 10 == 0
FOLD = np.arange(1000) // 250


def result(seed, signal):
    score = (np.random.default_rng(seed).normal(size=1000) + signal * FRAUD)[:, None]
    return Result("", Judged(FRAUD, np.ones(1000), FOLD, score, score > 1), 0, 0, 0, [], None, None)


def test_the_anova_of_two_recipes_is_the_paired_t_test_over_folds():
    results = [result(0, 2), result(1, 1.5)]
    by_fold = [
        [average_precision(FRAUD[n == FOLD], r.judged.score[n == FOLD, 0]) for n in range(4)]
        for r in results
    ]
    assert anova(results)["p"] == pytest.approx(stats.ttest_rel(*by_fold).pvalue)


def test_recipes_that_score_alike_have_no_anova():
    assert anova([result(0, 2), result(0, 2)]) is None


def test_intervals_hold_their_figures_and_recalls_is_the_binomial_one():
    judged = result(0, 2).judged
    found = figures(FRAUD, judged.score[:, 0], judged.alert[:, 0], judged.amount, seed=0)
    assert all(low <= found[name] <= high for name, (low, high) in found["intervals"].items())
    for name, rows in (("caught", 100), ("false_alarms", 900)):
        expected = stats.binom.interval(0.95, rows, found[name] / rows)
        assert found["intervals"][name] == pytest.approx(expected, abs=2)
