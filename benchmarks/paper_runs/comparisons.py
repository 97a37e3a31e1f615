"""The papers' main comparisons, each changing one thing about a common base."""

import functools
import time
from collections.abc import Iterator
from typing import get_args

import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from benchmarks.paper_runs.bench import Bench, Run
from benchmarks.paper_runs.printed import Rows, static_only
from models.encoding import Encoder, Encoding
from models.model import run as serve
from training.channel import Stage
from training.examples import Examples
from training.fit import first_stage
from training.methods.cleaners import Detector
from training.methods.scorers import ScorerName
from training.metrics import average_precision, paired_bootstrap
from training.recipe import load_recipe
from training.steps import Step

FOLDS = 3
START = [{"use": "sample-genuine", "most": 20_000}, {"use": "standardize"}]
CLASSIFIERS = ("forest", "extra-trees", "catboost", "lightgbm", "logistic")
OVERSAMPLERS = ("smote", "borderline-smote", "adasyn", "smoten", "random-oversample")
XGBOOST = {"use": "xgboost"}


@functools.cache
def _fold(bench: Bench, number: int) -> tuple[Stage, Examples]:
    schema, fold = bench.dataset("creditcard")[0], bench.folds("creditcard", f"cv:{FOLDS}")[number]
    return first_stage(fold.training(schema, 0), Encoder(Encoding())), fold.testing(schema, 0)


def _scores(bench: Bench, name: str, steps: list[Step]) -> Run:
    """Every row's log-odds from the folds' channels. PR-AUC needs no threshold, so none is set."""

    def make() -> Run:
        parts = []
        for number in range(FOLDS):
            (stage, test), files = _fold(bench, number), {}
            with threadpool_limits(1):
                began = time.process_time()
                part = stage.after(steps[:-1], 0).finish(steps[-1], 0, files)
                fit_s = time.process_time() - began
                parts.append((test.fraud, serve(part.load(files), test.features), [fit_s]))
        columns = map(np.concatenate, zip(*parts, strict=True))
        return dict(zip(("fraud", "static", "fit_s"), columns, strict=True))

    return bench.cached("compared-" + "".join(c if c.isalnum() else "_" for c in name), make)


def _variants() -> Iterator[tuple[str, str, list[Step]]]:
    topsis, union = load_recipe("topsis").static[2], load_recipe("hybrid-vote").static[-2]
    selections = {
        **{name: {"use": "select", "by": [name], "keep": 18} for name in get_args(ScorerName)},
        "TOPSIS of six": topsis,
        "vote of 3 in six": topsis | {"combine": "vote", "keep": 15},
        "union of two": union | {"max_rows": 10_000},
    }
    for name, step in selections.items():
        yield "Selection", name, [*START, step, XGBOOST]
    for name in ("cap-iqr", "pca", "enn", "tomek"):
        yield "Cleaning", name, [*START, {"use": name}, XGBOOST]
    for name in (*OVERSAMPLERS, "smote-enn", "smote-tomek"):
        yield "Resampling", name, [*START, {"use": name}, XGBOOST]
    for detector in (None, *get_args(Detector)):
        step = {"use": "smote", "ratio": 0.05} | ({"spare": detector} if detector else {})
        name = "smote to 5%" + (f", sparing by {detector}" if detector else "")
        yield "Resampling", name, [*START, step, XGBOOST]
    for name in CLASSIFIERS:
        yield "Classifier", name, [*START, {"use": name}]
    yield "Every genuine row", "xgboost", [XGBOOST]


def compared(bench: Bench) -> Rows:
    yield ["Change", "To", "PR-AUC", "Against the base, 95% interval", "Fit, CPU s"]
    base = _scores(bench, "base", [*START, XGBOOST])
    yield ["None", "xgboost", *_cells(base, None)]
    for group, name, steps in _variants():
        yield [group, name, *_cells(_scores(bench, f"{group} {name}", steps), base)]


def searched(bench: Bench) -> Rows:
    yield ["Search", "PR-AUC", "Against none, 95% interval", "Fit, CPU s"]
    recipe = static_only("genetic", {"sample-genuine": START[0]})
    base = None
    for use in ("none", "random", "genetic"):
        search = None if use == "none" else replace(recipe.search, use=use, max_rows=3000)
        (run,) = bench.runs(f"search-{use}", replace(recipe, search=search), "stratified:0.3")
        yield [use, *_cells(run, base)]
        base = base or run


def _cells(run: Run, base: Run | None) -> list[str]:
    gap = base and paired_bootstrap(run["fraud"], run["static"], base["static"])
    text = f"{gap.difference:+.3f} ({gap.low:+.3f} to {gap.high:+.3f})" if gap else ""
    clear = gap and gap.low * gap.high > 0
    area = average_precision(run["fraud"], run["static"])
    return [f"{area:.3f}", f"**{text}**" if clear else text, f"{run['fit_s'].mean():.1f}"]
