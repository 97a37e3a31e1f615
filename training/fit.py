"""From a recipe and labelled examples to a model. Nothing else is ever looked at."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile

import numpy as np
from threadpoolctl import threadpool_limits

from models.arrays import Flags, Floats
from models.encoding import Encoder
from models.errors import UserError
from models.features import Features, clock_names, feature_names
from models.fusion import Either, Fusion
from models.model import Model, Scores, Spec, run
from models.parts import Part
from models.runner import sigmoid
from training.channel import Stage
from training.encoding import fit_encoding, fit_profile
from training.examples import Examples
from training.folds import assign_folds, at_most
from training.fusion import calibrate, fit_blend
from training.metrics import average_precision
from training.recipe import Recipe
from training.search import Search, best_step
from training.second_core import Jobs
from training.steps import Step, build
from training.thresholds import ThresholdRule, choose_threshold

LEAST_OF_A_CLASS = 10
BEST_F1 = ThresholdRule()
log = logging.getLogger(__name__)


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
    report = progress or (lambda _: None)
    files: dict[str, bytes] = {}
    with threadpool_limits(1):
        whole = first_stage(examples, Encoder(encoding))
        parts, logits = _fit_channels(recipe, whole, seed, files, report)
        report("fusion and threshold")
        fusion: Fusion
        if recipe.fusion == "either":
            fusion = _fit_either(logits[0], logits[1], examples, weight)
        else:
            fusion = fit_blend(logits[0], logits[1], examples.fraud, weight)
    scores = Scores.of(logits[0], logits[1], fusion, 1.0)
    own = recipe.fusion == "either" and rule.kind == "f1"
    threshold = choose_threshold(rule, examples, scores.static if own else scores.fused, weight)
    spec = Spec(
        encoding=encoding,
        profile=fit_profile(whole.features.matrix),
        static=parts[0],
        sequence=parts[1],
        fusion=fusion,
        threshold=threshold,
    )
    held_out = HeldOut(examples, replace(scores, alert=scores.fused >= threshold), weight)
    return Fitted(Model(examples.schema, spec, dict(sorted(files.items()))), held_out)


def first_stage(examples: Examples, encoder: Encoder) -> Stage:
    schema, names = examples.schema, feature_names(examples.schema)
    parts = dict.fromkeys(clock_names(schema), "time") | {schema.amount or "": "amount"}
    labels = tuple((names[n], parts.get(names[n], "")) for n in encoder.origins(len(names)))
    return Stage(encoder(examples.features), examples.fraud, examples.emphasis, labels, len(labels))


def _fit_channels(
    recipe: Recipe, whole: Stage, seed: int, files: dict[str, bytes], report: Callable[[str], None]
) -> tuple[list[Part], Floats]:
    """Both channels fitted on all rows, and for each its log-odds out of fold."""
    fold = assign_folds(whole.fraud, recipe.folds)
    held = [fold == number for number in range(recipe.folds)]
    titles = [*(f"fold {n + 1} of {recipe.folds}" for n in range(recipe.folds)), "all rows"]

    def advance(stages: list[Stage], steps: Sequence[Step], what: str) -> list[Stage]:
        for number, title in enumerate(titles if steps else ()):
            report(f"{what}, {title}")
            stages[number] = stages[number].after(steps, seed)
        return stages

    pairs = zip(recipe.static[:-1], recipe.sequence[:-1], strict=False)
    both = [step for step, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]
    shared = advance([*(whole[~rows] for rows in held), whole], both, "preparing both channels")
    parts: dict[str, Part] = {}
    logits = np.empty((2, len(fold)))

    def fit_fold(stage: Stage, last: Step, rows: Flags, own: Floats) -> None:
        own[rows] = _held_out_logits(stage, last, whole.features[rows], seed)

    def fit_whole(stage: Stage, last: Step, name: str) -> None:
        parts[name] = stage.finish(last, seed, files)

    jobs = Jobs(report)
    for own, name in zip(logits, ("static", "sequence"), strict=True):
        *steps, last = getattr(recipe, name)[len(both) :]
        *stages, final = advance(shared.copy(), steps, f"preparing the {name} channel")
        if name == "static" and recipe.search:
            last = _search(
                recipe.search, last, stages, [whole[rows] for rows in held], seed, report
            )
        run_job = partial(jobs.run, anywhere=build(last, seed).fits_on_any_thread)
        for stage, rows, title in zip(stages, held, titles, strict=False):
            run_job(f"{name} channel, {title}", partial(fit_fold, stage, last, rows, own))
        run_job(f"{name} channel, all rows", partial(fit_whole, final, last, name))
    jobs.finish()
    return [parts["static"], parts["sequence"]], logits


def _held_out_logits(stage: Stage, last: Step, held: Features, seed: int) -> Floats:
    """As they would be served."""
    files: dict[str, bytes] = {}
    return run(stage.finish(last, seed, files).load(files), held)


def _search(
    search: Search,
    last: Step,
    stages: list[Stage],
    held: list[Stage],
    seed: int,
    report: Callable[[str], None],
) -> Step:
    """The settings of the best mean PR-AUC over the folds, whose held-out rows are untouched."""
    samples = [s[at_most(search.max_rows, [s.fraud, ~s.fraud], seed)] for s in stages]

    def fitness(step: Step) -> float:
        report("trying " + ", ".join(f"{key} {step[key]}" for key in search.space))
        areas = [
            average_precision(rows.fraud, _held_out_logits(stage, step, rows.features, seed))
            for stage, rows in zip(samples, held, strict=True)
        ]
        return float(np.mean(areas))

    best = best_step(search, last, fitness, seed)
    log.info("The search chose %s.", ", ".join(f"{key} {best[key]}" for key in search.space))
    return best


def _check_counts(fraud: Flags) -> None:
    frauds, genuine = int(fraud.sum()), int((~fraud).sum())
    if min(frauds, genuine) < LEAST_OF_A_CLASS:
        raise UserError(
            f"Training needs at least {LEAST_OF_A_CLASS} frauds and {LEAST_OF_A_CLASS} genuine "
            f"transactions, and has {frauds:,} and {genuine:,}. Give it more labelled data."
        )


def _sample_genuine(examples: Examples, most: int | None, seed: int) -> tuple[Examples, Floats]:
    genuine = int((~examples.fraud).sum())
    if most is None or genuine <= most:
        return examples, np.ones(len(examples))
    kept = examples[at_most(most, [~examples.fraud], seed)]
    return kept, np.where(kept.fraud, 1.0, genuine / most)


def _fit_either(static: Floats, sequence: Floats, examples: Examples, weight: Floats) -> Either:
    """Give each channel the threshold of its own best F1."""
    lines, cuts = [], []
    for logits in (static, sequence):
        lines.append(calibrate(logits, examples.fraud, weight))
        cut = choose_threshold(BEST_F1, examples, sigmoid(lines[-1](logits)), weight)
        cuts.append(np.log(cut / max(1 - cut, 1e-16)))
    return Either(lines[0], lines[1], float(cuts[0] - cuts[1]))
