"""Each paper's printed result beside ours, and the measured causes of the gaps."""

from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace
from sklearn import metrics
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

from benchmarks.paper_runs.bench import SPLIT_SEED, Bench, Run
from models.encoding import Encoder, Encoding
from training.examples import prepare
from training.fit import first_stage
from training.methods.cleaners import atypical
from training.recipe import Recipe, load_recipe
from training.steps import Step, build

PAPERS = ("genetic", "topsis", "hybrid-vote", "iqr-shapiro", "stacking")
BY_SCORE = {"PR-AUC": metrics.average_precision_score, "AUC": metrics.roc_auc_score}
BY_ALERT = {
    "F1": metrics.f1_score,
    "kappa": metrics.cohen_kappa_score,
    "accuracy": metrics.accuracy_score,
    "balanced accuracy": metrics.balanced_accuracy_score,
}
Rows = Iterator[list[str]]


def figure(run: Run, name: str, channel: str = "static") -> float:
    if name in BY_SCORE:
        return BY_SCORE[name](run["fraud"], run[channel])
    return BY_ALERT[name](run["fraud"], run[f"{channel}_alert"])


def show(runs: list[Run], *names: str, channel: str = "static") -> str:
    """The means over folds."""
    return ", ".join(f"{n} {np.mean([figure(r, n, channel) for r in runs]):.3f}" for n in names)


def span(runs: list[Run], name: str) -> str:
    values = [figure(run, name) for run in runs]
    return f"{name} {np.mean(values):.3f} ({min(values):.3f} to {max(values):.3f})"


def static_only(name: str, swaps: dict[str, Step | None] | None = None) -> Recipe:
    """With some steps swapped or left out, and a sequential channel that costs next to nothing."""
    recipe = load_recipe(name)
    static = ((swaps or {}).get(step["use"], step) for step in recipe.static)
    idle = ({"use": "naive-bayes"},)
    steps = tuple(filter(None, static))
    return replace(recipe, static=steps, sequence=idle, fusion="blend", folds=2)


def whole(bench: Bench, name: str, split: str) -> list[Run]:
    return bench.runs(name, load_recipe(name), split)


def by_time(bench: Bench) -> Rows:
    yield ["Recipe", "Channel", "PR-AUC", "ROC-AUC", "F1", "Fit, CPU s", "Serving, µs"]
    for name in PAPERS:
        (run,) = whole(bench, name, "time:0.8")
        costs = [f"{run['fit_s']:.0f}", f"{run['serve_us']:.1f}"]
        for channel in ("static", "sequence", "fused") if name == "topsis" else ("static", "fused"):
            found = [f"{figure(run, what, channel):.3f}" for what in ("PR-AUC", "AUC", "F1")]
            yield [f"`{name}`", channel, *found, *(costs if channel == "fused" else ["", ""])]


def stratified(bench: Bench) -> Rows:
    yield ["Recipe", "Static PR-AUC", "Static F1", "Fused PR-AUC", "Fused F1"]
    for name in PAPERS:
        (run,) = whole(bench, name, "stratified:0.3")
        cells = [figure(run, n, c) for c in ("static", "fused") for n in ("PR-AUC", "F1")]
        yield [f"`{name}`", *(f"{cell:.3f}" for cell in cells)]


def against_print(bench: Bench) -> Rows:
    yield ["Method", "Split", "Printed", "Ours, leak-free", "Ours, measured as in the note"]
    for rows in (_genetic, _topsis, _hybrid_vote, _iqr_shapiro, _stacking):
        yield from rows(bench)


def _genetic(bench: Bench) -> Rows:
    ours = show(whole(bench, "genetic", "stratified:0.3"), "PR-AUC", "F1")
    yield ["`genetic`", "70/30", "PR-AUC 0.798, F1 0.809", ours, ""]
    plain = replace(
        static_only("genetic", {"smote-enn": None, "sample-genuine": None}), search=None
    )
    ours = show(bench.runs("genetic-plain", plain, "stratified:0.3"), "PR-AUC", "F1")
    yield ["no resampling or search", "70/30", "PR-AUC 0.809, F1 0.819", ours, ""]


def _topsis_folds(bench: Bench) -> list[Run]:
    return bench.runs("topsis-static", static_only("topsis"), "cv:5")


def _topsis(bench: Bench) -> Rows:
    runs = _topsis_folds(bench)

    def typical() -> Run:
        dataset = bench.dataset("creditcard")[1]
        odd = dataset.label == 1
        odd[odd] = atypical("one-class-svm", scale(dataset.transactions.numeric)[odd], 0)
        return {"kept": ~odd}

    kept = bench.cached("typical-rows", typical)["kept"]
    thinned = [{k: run[k][kept[run["row"]]] for k in ("fraud", "static_alert")} for run in runs]
    leaky = show(thinned, "F1", "balanced accuracy")
    ours = f"{span(runs, 'F1')}, {show(runs, 'AUC')}"
    yield ["`topsis`, static", "5-fold", "F1 0.905, AUC 0.964", ours, f"{leaky} (a)"]
    ours = show(whole(bench, "topsis", "time:0.8"), "F1", "AUC", channel="sequence")
    yield ["`topsis`, sequential", "last 20%", "F1 0.811, AUC 0.963", ours, ""]


def _hybrid_vote(bench: Bench) -> Rows:
    alone = static_only("hybrid-vote", {"vote": {"use": "extra-trees"}})
    ours = show(bench.runs("hybrid-extra-trees", alone, "stratified:0.2"), "F1", "AUC")
    yield ["`hybrid-vote`, extra trees alone", "80/20", "F1 0.900, AUC 0.987", ours, "(b)"]
    uncapped = static_only("hybrid-vote", {"vote": {"use": "extra-trees"}, "sample-genuine": None})
    ours = show(bench.runs("hybrid-extra-trees-whole", uncapped, "stratified:0.2"), "F1", "AUC")
    yield ["on every genuine row", "80/20", "the same", ours, ""]
    for data, keep, model, printed in (
        ("australian", [8, 14], "adaboost", "F1 0.863"),
        ("german", [20, 47], "vote", "F1 0.890"),
        ("abstract", [8, 7], "vote", "F1 0.944"),
    ):
        swaps = {"select": load_recipe("hybrid-vote").static[-2] | {"keep": keep}}
        swaps |= {} if model == "vote" else {"vote": {"use": model}}
        runs = bench.runs(f"hybrid-{model}", static_only("hybrid-vote", swaps), "cv:5", data)
        flipped = [{key: ~run[key] for key in ("fraud", "static_alert")} for run in runs]
        note = f"{span(flipped, 'F1')} (c)" if data == "german" else ""
        yield [f"{data.title()}, {model}", "80/20, five times", printed, span(runs, "F1"), note]


def _iqr_shapiro(bench: Bench) -> Rows:
    def oversampled_first() -> Run:
        schema, dataset = bench.dataset("creditcard")
        *steps, forest = load_recipe("iqr-shapiro").static
        stage = first_stage(prepare(schema, dataset, 0), Encoder(Encoding())).after(steps, 0)
        X, test_X, y, fraud = train_test_split(
            stage.features.matrix, stage.fraud, test_size=0.2, random_state=SPLIT_SEED
        )
        score = build(forest, 0).fit(X, y).decision_function(test_X)
        return {"fraud": fraud, "static": score, "static_alert": score > 0}

    runs = bench.runs("iqr-static", static_only("iqr-shapiro"), "stratified:0.2")
    leaky = show([bench.cached("iqr-oversampled-first", oversampled_first)], "AUC", "kappa")
    ours = show(runs, "AUC", "kappa")
    yield ["`iqr-shapiro`", "80/20", "AUC 1.00, kappa 0.9995", ours, f"{leaky} (d)"]
    plain = static_only("iqr-shapiro", dict.fromkeys(["cap-iqr", "select", "enn", "smote"]))
    ours = show(bench.runs("iqr-plain", plain, "stratified:0.2"), "AUC", "kappa")
    yield ["forest alone", "80/20", "AUC 0.948, kappa 0.8665", ours, ""]


def _stacking(bench: Bench) -> Rows:
    runs = bench.runs("stacking-static", static_only("stacking"), "stratified:0.2")
    yield ["`stacking`", "80/20", "F1 0.901", show(runs, "F1"), f"{_luck(bench)} (b)"]
    (run,) = runs
    balanced = np.where(run["fraud"], (~run["fraud"]).sum() / run["fraud"].sum(), 1)
    leaky = metrics.f1_score(run["fraud"], run["static_alert"], sample_weight=balanced)
    yield ["with Borderline-SMOTE", "80/20", "F1 0.946", "not rerun", f"F1 {leaky:.3f} (e)"]


def _luck(bench: Bench) -> str:
    """How one set of alerts scores on 2,000 random fifths of the file."""
    runs = _topsis_folds(bench)
    fraud, alert = (np.concatenate([run[key] for run in runs]) for key in ("fraud", "static_alert"))
    random, frauds = np.random.default_rng(0), round(fraud.sum() / 5)
    caught, false = (
        random.hypergeometric((own & alert).sum(), (own & ~alert).sum(), round(own.sum() / 5), 2000)
        for own in (fraud, ~fraud)
    )
    f1 = 2 * caught / (caught + false + frauds)
    return f"±{np.ptp(np.percentile(f1, [2.5, 97.5])) / 2:.3f} by the choice of split"
