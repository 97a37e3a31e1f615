"""Leak-free figures for recipes on the same split, with intervals and comparisons."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy import stats

from models.arrays import Flags, Floats, Ints
from models.features import Features
from models.model import Model, compact
from models.schema import Schema
from models.transactions import Columns
from training.examples import Examples
from training.fit import BEST_F1, Fitted, fit
from training.metrics import (
    Curve,
    alert_quality,
    average_precision,
    levels,
    paired_bootstrap,
    resample,
)
from training.recipe import Recipe
from training.splits import Fold
from training.thresholds import ThresholdRule, choose_threshold

CHANNELS = ("static", "sequence", "fused")
BLOCKS = 5
"""Into how many parts a single test set is cut for the analysis of variance."""
SAMPLED_OF_A_CLASS = 100


@dataclass(frozen=True)
class Judged(Columns):
    """Test rows, with a column of `score` and of `alert` for each of CHANNELS."""

    fraud: Flags
    amount: Floats
    fold: Ints
    score: Floats
    alert: Flags


@dataclass(frozen=True)
class Result:
    """A recipe's scores on all test rows. Counts, times and thresholds are means over folds."""

    recipe: str
    judged: Judged
    train_rows: int
    train_frauds: int
    fit_s: float
    thresholds: list[float]
    model: Model
    sample: Features
    """Some of the frauds and genuine rows that `model`, the last fold's, was tested on."""


def evaluate(
    recipe: Recipe,
    schema: Schema,
    folds: Sequence[Fold],
    *,
    label_delay_s: float,
    seed: int = 0,
    rule: ThresholdRule = BEST_F1,
    progress: Callable[[str], None] = lambda _: None,
) -> Result:
    parts, facts = [], []
    for number, fold in enumerate(folds):
        place = f"{recipe.name}, split {number + 1} of {len(folds)}" if folds[1:] else recipe.name

        def report(step: str, place: str = place) -> None:
            progress(f"{place}: {step}")

        report("features")
        train = fold.training(schema, label_delay_s)
        began = time.perf_counter()
        fitted = fit(recipe, train, seed=seed, rule=rule, progress=report)
        fit_s, cuts = time.perf_counter() - began, _thresholds(fitted, rule)
        facts.append([len(train), train.fraud.sum(), fit_s, *cuts])
        model = fitted.model
        del train, fitted

        report("scoring the test rows")
        test = fold.testing(schema, label_delay_s)
        scores = model.score(test.features)
        score = np.column_stack([getattr(scores, channel) for channel in CHANNELS])
        parts.append(
            Judged(test.fraud, test.amount, np.full(len(test), number), score, score >= cuts)
        )
    rows, frauds, fit_s, *cuts = np.mean(facts, axis=0).tolist()
    judged = Judged.concat(parts)
    return Result(
        recipe.name, judged, round(rows), round(frauds), fit_s, cuts, model, _sample(test)
    )


def _thresholds(fitted: Fitted, rule: ThresholdRule) -> list[float]:
    """The fused one is the model's. A channel alone gets its own, from the same held-out rows."""
    held = fitted.held_out
    alone = (held.scores.static, held.scores.sequence)
    own = [choose_threshold(rule, held.examples, score, held.weight) for score in alone]
    return [*own, fitted.model.spec.threshold]


def _sample(test: Examples) -> Features:
    random = np.random.default_rng(0)
    classes = (random.permutation(np.flatnonzero(own)) for own in (test.fraud, ~test.fraud))
    rows = np.concatenate([own[:SAMPLED_OF_A_CLASS] for own in classes])
    return compact(test.features[random.permutation(rows)])


def figures(fraud: Flags, score: Floats, alert: Flags, amount: Floats, seed: int) -> dict[str, Any]:
    """Every figure by name, and under `intervals` each one's 95% bootstrap interval."""
    level = levels(fraud, score)

    def measure(rows: Ints | slice, count: Floats | None) -> dict[str, float]:
        curve = Curve.of(fraud[rows], level[rows], count)
        return {
            "pr_auc": curve.pr_auc,
            "roc_auc": curve.roc_auc,
            "recall_at_1pct": curve.recall_at(0.01),
            **vars(alert_quality(fraud[rows], alert[rows], amount[rows], count)),
        }

    found = measure(slice(None), None)
    rows, draws = resample(fraud, [level, alert.astype(np.int64)], seed)
    resampled = [list(measure(rows, count).values()) for count in draws]
    bounds = np.quantile(resampled, [0.025, 0.975], axis=0).T.tolist()
    return found | {"intervals": dict(zip(found, bounds, strict=True))}


def anova(results: Sequence[Result]) -> dict[str, float] | None:
    """Whether the recipes' fused PR-AUC differs, with parts of the test rows as blocks.

    None where there is nothing to test: one recipe, one block, or no scatter to judge by.
    """
    fraud, block = results[0].judged.fraud, results[0].judged.fold.copy()
    if not block.any():
        for own in (fraud, ~fraud):
            block[own] = np.arange(own.sum()) % min(BLOCKS, fraud.sum())
    blocks = [block == number for number in np.unique(block)]
    table = np.array(
        [[average_precision(fraud[b], r.judged.score[b, -1]) for b in blocks] for r in results]
    )
    effects = table.mean(1, keepdims=True) - table.mean()
    error = float(((table - effects - table.mean(0)) ** 2).sum())
    if error < 1e-20:
        return None
    between, within = len(results) - 1, (len(results) - 1) * (len(blocks) - 1)
    f = float(len(blocks) * (effects**2).sum() / between / (error / within))
    return {"f": f, "p": float(stats.f.sf(f, between, within)), "blocks": len(blocks)}


def summarise(results: Sequence[Result], seed: int) -> list[dict[str, Any]]:
    """A line for each recipe and channel. Of several recipes, the fused lines compare them."""
    lines = []
    for result in results:
        judged = result.judged
        for number, channel in enumerate(CHANNELS):
            score, alert = judged.score[:, number], judged.alert[:, number]
            lines.append(
                {
                    "recipe": result.recipe,
                    "channel": channel,
                    **figures(judged.fraud, score, alert, judged.amount, seed),
                    "threshold": result.thresholds[number],
                    "train_rows": result.train_rows,
                    "train_frauds": result.train_frauds,
                    "test_rows": len(judged),
                    "test_frauds": int(judged.fraud.sum()),
                    "fit_s": round(result.fit_s, 2),
                }
            )
        if others := [other for other in results if other is not result]:
            own = judged.score[:, -1]
            lines[-1]["versus"] = {
                o.recipe: asdict(paired_bootstrap(judged.fraud, own, o.judged.score[:, -1], seed))
                for o in others
            }
            lines[-1]["anova"] = anova(results)
    return lines
