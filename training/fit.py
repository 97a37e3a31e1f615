"""From a recipe and labelled examples to a model. Nothing else is ever looked at."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from models.arrays import Flags, Floats, Ints
from models.encoding import Encoder
from models.errors import UserError
from models.fusion import Either, Fusion
from models.model import Model, Scores, Spec, run
from models.runner import sigmoid
from training.channel import fit_channel
from training.encoding import fit_encoding, fit_profile
from training.examples import Examples
from training.fusion import calibrate, fit_blend
from training.recipe import Recipe
from training.thresholds import ThresholdRule, choose_threshold

LEAST_OF_A_CLASS = 10
BEST_F1 = ThresholdRule()


@dataclass(frozen=True)
class HeldOut:
    """Training rows, scored by models that were not fitted on them."""

    examples: Examples
    scores: Scores
    weight: Floats
    """How many training rows each stands for: above 1 where genuine rows were sampled."""


@dataclass(frozen=True)
class Fitted:
    model: Model
    held_out: HeldOut


def fit(
    recipe: Recipe,
    examples: Examples,
    *,
    seed: int = 0,
    rule: ThresholdRule = BEST_F1,
    progress: Callable[[str], None] | None = None,
) -> Fitted:
    """Fit each channel once for each fold, to calibrate and set the threshold, then on all rows."""
    _check_counts(examples.fraud)
    rule.check(examples)
    examples, weight = _sample_genuine(examples, recipe.max_genuine, seed)
    encoding = fit_encoding(examples.schema, examples.features.matrix)
    encoded = Encoder(encoding)(examples.features)
    fraud, emphasis = examples.fraud, examples.emphasis
    fold = assign_folds(fraud, recipe.folds)
    report = progress or (lambda _: None)

    files: dict[str, bytes] = {}
    parts, logits = [], np.empty((2, len(examples)))
    with threadpool_limits(1):
        for held, name in zip(logits, ("static", "sequence"), strict=True):
            steps = getattr(recipe, name)
            for number in range(recipe.folds):
                report(f"{name} channel, fold {number + 1} of {recipe.folds}")
                kept = fold != number
                scratch: dict[str, bytes] = {}
                part = fit_channel(steps, encoded[kept], fraud[kept], emphasis[kept], seed, scratch)
                held[~kept] = run(part.load(scratch), encoded[~kept])
            report(f"{name} channel, all rows")
            parts.append(fit_channel(steps, encoded, fraud, emphasis, seed, files))

        report("fusion and threshold")
        fusion: Fusion
        if recipe.fusion == "either":
            fusion = _fit_either(logits[0], logits[1], examples, weight)
        else:
            fusion = fit_blend(logits[0], logits[1], fraud, weight)
    scores = Scores.of(logits[0], logits[1], fusion, 1.0)
    own = recipe.fusion == "either" and rule.kind == "f1"
    threshold = choose_threshold(rule, examples, scores.static if own else scores.fused, weight)
    spec = Spec(
        encoding=encoding,
        profile=fit_profile(encoded.matrix),
        static=parts[0],
        sequence=parts[1],
        fusion=fusion,
        threshold=threshold,
    )
    held_out = HeldOut(examples, replace(scores, alert=scores.fused >= threshold), weight)
    return Fitted(Model(examples.schema, spec, files), held_out)


def assign_folds(fraud: Flags, folds: int) -> Ints:
    """Deal each class out in short runs of neighbours in time.

    Every fold then spans the whole period, while a burst of near-copies mostly stays in one.
    """
    fold = np.empty(len(fraud), np.int64)
    frauds = int(fraud.sum())
    runs = folds * max(1, min(frauds // folds, 10), frauds // (4 * folds))
    for members in (fraud, ~fraud):
        count = int(members.sum())
        fold[members] = np.arange(count) * min(runs, count) // count % folds
    return fold


def _check_counts(fraud: Flags) -> None:
    frauds, genuine = int(fraud.sum()), int((~fraud).sum())
    if min(frauds, genuine) < LEAST_OF_A_CLASS:
        raise UserError(
            f"Training needs at least {LEAST_OF_A_CLASS} frauds and {LEAST_OF_A_CLASS} genuine "
            f"transactions, and has {frauds:,} and {genuine:,}. Give it more labelled data."
        )


def _sample_genuine(examples: Examples, most: int | None, seed: int) -> tuple[Examples, Floats]:
    genuine = np.flatnonzero(~examples.fraud)
    if most is None or len(genuine) <= most:
        return examples, np.ones(len(examples))
    kept = examples.fraud.copy()
    kept[np.random.default_rng(seed).choice(genuine, most, replace=False)] = True
    return examples[kept], np.where(examples.fraud[kept], 1.0, len(genuine) / most)


def _fit_either(static: Floats, sequence: Floats, examples: Examples, weight: Floats) -> Either:
    """Give each channel the threshold of its own best F1."""
    lines, cuts = [], []
    for logits in (static, sequence):
        lines.append(calibrate(logits, examples.fraud, weight))
        cut = choose_threshold(BEST_F1, examples, sigmoid(lines[-1](logits)), weight)
        cuts.append(np.log(cut / max(1 - cut, 1e-16)))
    return Either(lines[0], lines[1], float(cuts[0] - cuts[1]))
