import math
from dataclasses import astuple

import numpy as np
import pytest
from sklearn import metrics as reference

from training.metrics import Curve, alert_quality, average_precision, levels, paired_bootstrap


def scored(seed, rows=600):
    random = np.random.default_rng(seed)
    fraud = random.random(rows) < 0.1
    return fraud, (random.normal(size=rows) + 2 * fraud).round(seed % 3), random


@pytest.mark.parametrize("seed", range(6))
def test_ranking_figures_equal_scikit_learns_with_ties_and_weights(seed):
    fraud, score, random = scored(seed)
    weight = random.random(len(fraud))
    curve = Curve.of(fraud, levels(fraud, score), weight)
    assert average_precision(fraud, score, weight) == pytest.approx(
        reference.average_precision_score(fraud, score, sample_weight=weight)
    )
    assert curve.roc_auc == pytest.approx(
        reference.roc_auc_score(fraud, score, sample_weight=weight)
    )
    rate, recall, _ = reference.roc_curve(
        fraud, score, sample_weight=weight, drop_intermediate=False
    )
    assert curve.recall_at(0.01) == pytest.approx(recall[rate <= 0.01].max())


def test_alert_figures_equal_scikit_learns():
    fraud, score, _ = scored(1)
    alert = score > 1.5
    quality = alert_quality(fraud, alert, np.ones(len(fraud)))
    for name in ("precision", "recall", "f1", "balanced_accuracy", "accuracy"):
        expected = getattr(reference, f"{name}_score")(fraud, alert)
        assert getattr(quality, name) == pytest.approx(expected)
    assert quality.mcc == pytest.approx(reference.matthews_corrcoef(fraud, alert))
    assert quality.kappa == pytest.approx(reference.cohen_kappa_score(fraud, alert))


def test_money_counts_only_frauds_with_an_amount():
    fraud, alert = np.array([1, 1, 1, 0], bool), np.array([1, 1, 0, 1], bool)
    quality = alert_quality(fraud, alert, np.array([30, np.nan, 10, 500]))
    assert (quality.money_caught, quality.money_caught_share) == (30, 0.75)


@pytest.mark.parametrize("rows", [0, 5])
@pytest.mark.parametrize("fraud", [False, True])
@pytest.mark.parametrize("alert", [False, True])
def test_every_figure_is_defined_with_one_class_or_no_rows(rows, fraud, alert):
    frauds, score = np.full(rows, fraud), np.arange(rows, dtype=float)
    quality = alert_quality(frauds, np.full(rows, alert), score)
    assert all(math.isfinite(figure) for figure in astuple(quality))
    assert average_precision(frauds, score) == bool(rows and fraud)
    assert astuple(paired_bootstrap(frauds, score, -score)) == (0, 0, 0, 0.5)


def test_the_grouped_bootstrap_agrees_with_resampling_row_by_row():
    fraud, a, random = scored(2)
    b = a + random.normal(size=len(a)) / 2
    gaps = []
    for _ in range(2000):
        rows = np.concatenate([random.choice(np.flatnonzero(f), f.sum()) for f in (fraud, ~fraud)])
        gaps.append(
            average_precision(fraud[rows], a[rows]) - average_precision(fraud[rows], b[rows])
        )
    found = paired_bootstrap(fraud, a, b, seed=0)
    assert [found.low, found.high] == pytest.approx(np.quantile(gaps, [0.025, 0.975]), abs=0.015)
    assert found.wins == pytest.approx(np.mean(np.array(gaps) > 0), abs=0.04)
