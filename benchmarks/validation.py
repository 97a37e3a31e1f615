"""Rolling validation inside the first 80% of a file by time: how a recipe's settings are chosen.

    python benchmarks/validation.py FILE [--recipe R]... [--seeds N] [--new-pattern]

Each fold trains on everything before a cut and is judged up to the next. The last 20% is never
read by a model or a metric. `--new-pattern` also asks how quickly a recipe learns a second kind
of fraud, and what it keeps of the first.
"""

import itertools
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from fraudstream.context import Context
from fraudstream.inputs import load_for_training
from fraudstream.options import schema_option
from models.schema import Schema
from models.transactions import FRAUD, Dataset
from training.examples import prepare
from training.fit import fit
from training.metrics import Curve, alert_quality, average_precision, levels
from training.recipe import Recipe, load_recipe
from training.splits import Fold

TRAINING_SHARE = 0.8
CUTS = (0.25, 0.45, 0.65, 1.0)
NEW_FROM, NEW_FRAUDS = 0.55, (10, 20, 40)


def roll(recipe: Recipe, schema: Schema, dataset: Dataset, seeds: int) -> dict[str, float]:
    delay_s, found = schema.default_label_delay_s, []
    for start, end in itertools.pairwise(int(cut * len(dataset)) for cut in CUTS):
        fold = Fold.of(schema, dataset[:end], np.arange(end) >= start, by_time=True)
        train, test = fold.training(schema, delay_s), fold.testing(schema, delay_s)
        for seed in range(seeds):
            began = time.process_time()
            model = fit(recipe, train, seed=seed).model
            fit_s = time.process_time() - began
            scores = model.score(test.features)
            curve = Curve.of(test.fraud, levels(test.fraud, scores.fused))
            found.append(
                {
                    "static": average_precision(test.fraud, scores.static),
                    "sequence": average_precision(test.fraud, scores.sequence),
                    "pr_auc": curve.pr_auc,
                    "roc_auc": curve.roc_auc,
                    "f1": alert_quality(test.fraud, scores.alert, test.amount).f1,
                    "fit_cpu_s": fit_s,
                }
            )
    return {name: float(np.mean([run[name] for run in found])) for name in found[0]}


def learn_anew(recipe: Recipe, schema: Schema, dataset: Dataset) -> dict[str, float]:
    """PR-AUC on later frauds, mirrored about the median row and as they were."""
    own = dataset.transactions
    changed = np.flatnonzero(dataset.label == FRAUD)
    changed = changed[changed >= NEW_FROM * len(dataset)]
    numeric, columns = own.numeric.copy(), [name != schema.amount for name in schema.numeric]
    mirrored = 2 * np.nanmedian(numeric, axis=0) - numeric[changed]
    numeric[changed] = np.where(columns, mirrored, numeric[changed])
    drifted = replace(dataset, transactions=replace(own, numeric=numeric))
    new, old = (prepare(schema, rows, schema.default_label_delay_s) for rows in (drifted, dataset))
    found, later = {}, slice(changed[NEW_FRAUDS[-1]], None)
    for count in NEW_FRAUDS:
        model = fit(recipe, new[: changed[count]]).model
        for name, test in (("new", new[later]), ("old", old[later])):
            scores = model.score(test.features).fused
            found[f"{name}_after_{count}"] = average_precision(test.fraud, scores)
    return found


@click.command(help=__doc__)
@click.argument("file")
@click.option("--recipe", "recipes", multiple=True, default=["default"])
@click.option("--seeds", default=2)
@click.option("--new-pattern", is_flag=True)
@schema_option
def main(
    file: str, recipes: list[str], seeds: int, new_pattern: bool, schema_file: Path | None
) -> None:
    with tempfile.TemporaryDirectory() as home:
        schema, dataset = load_for_training(Context(Path(home)), file, schema_file)
    dataset = dataset[: int(TRAINING_SHARE * len(dataset))]
    for recipe in map(load_recipe, recipes):
        found = roll(recipe, schema, dataset, seeds)
        if new_pattern:
            found |= learn_anew(recipe, schema, dataset)
        print(recipe.name, *(f"{name} {value:.4f}" for name, value in found.items()), flush=True)


if __name__ == "__main__":
    main()
