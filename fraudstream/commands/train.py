"""`train`: fit a model version on a file."""

import math
from pathlib import Path

import click

from fraudstream.context import Context
from fraudstream.options import command, training_options
from fraudstream.startup import brisk


@command()
@click.argument("file")
@click.option("--until", metavar="T", help="Train on what was known before this time.")
@training_options
@brisk()
def train(
    context: Context,
    file: str,
    until: str | None,
    recipe: str,
    schema_file: Path | None,
    seed: int,
    label_delay_s: float | None,
) -> None:
    """Fit both channels on FILE and store a model version. It needs no broker.

    \b
    fraudstream train creditcard --until 86400
    fraudstream train january.parquet --schema schema.toml
    """
    from fraudstream.inputs import load_for_training
    from fraudstream.install import install
    from fraudstream.terminal import activity, print_json
    from fraudstream.version_summary import version_summary
    from training.first_version import train_on
    from training.recipe import load_recipe
    from training.second_core import second_core

    rule, chosen = context.settings.threshold, load_recipe(recipe)
    schema, dataset = load_for_training(context, file, schema_file, context.store.schema())
    context.store.check_schema(schema)
    if label_delay_s is None and context.store.active():
        label_delay_s = context.store.champion().label_delay_s
    with activity("Training") as progress, second_core():
        version, history = train_on(
            schema,
            dataset,
            chosen,
            until_s=math.inf if until is None else schema.parse_time(until),
            seed=seed,
            label_delay_s=label_delay_s,
            rule=rule,
            progress=progress,
        )
    manifest = install(context, version, history, f"trained on {Path(file).name}")
    summary = version_summary(manifest, context.store.active())
    if context.json:
        return print_json(summary)
    data, quality = manifest.data, manifest.metrics
    print(f"Trained {manifest.name} on {data.rows:,} transactions with {data.frauds:,} frauds.")
    print(
        f"Cross-validated: PR-AUC {quality.pr_auc:.3f}; precision {quality.precision:.2f} and "
        f"recall {quality.recall:.2f} at the threshold {manifest.threshold:.3g}."
    )
    if summary["active"]:
        return print(f"{manifest.name} is active.")
    return print(f"To serve it, run `fraudstream models promote {manifest.name}`.")
