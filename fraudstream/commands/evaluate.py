"""`evaluate`: leak-free quality figures for one recipe or several."""

import logging
import sys
from pathlib import Path
from typing import Any

import click

from fraudstream.context import Context
from fraudstream.options import command, label_delay_option, schema_option, seed_option
from fraudstream.startup import brisk
from models.errors import UserError

log = logging.getLogger(__name__)


@command()
@click.argument("file")
@click.option(
    "--split",
    "split_text",
    default="time:0.8",
    show_default=True,
    metavar="KIND:SIZE",
    help="time:0.8 trains on the first 80%, and stratified:0.3 tests on a random 30%. Or cv:5.",
)
@click.option("--split-seed", type=click.IntRange(0, 2**32 - 1), default=0, show_default=True)
@click.option(
    "--report",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Write DIR/report.html, with curves, calibration and feature rankings.",
)
@click.option(
    "--recipe",
    "recipe_lists",
    multiple=True,
    default=["default"],
    show_default=True,
    help="A recipe's name or TOML file. Repeat it, or use commas, to compare several.",
)
@schema_option
@seed_option
@label_delay_option
@brisk()
def evaluate(
    context: Context,
    file: str,
    split_text: str,
    split_seed: int,
    report: Path | None,
    recipe_lists: tuple[str, ...],
    schema_file: Path | None,
    seed: int,
    label_delay_s: float | None,
) -> None:
    """Fit on one part of FILE and judge both channels and their fusion on the rest.

    \b
    fraudstream evaluate creditcard --split time:0.8 --report report
    fraudstream evaluate creditcard --split cv:5 --recipe default,genetic
    """
    from fraudstream.inputs import load_for_training
    from fraudstream.terminal import activity, print_json
    from training import evaluation
    from training.recipe import load_recipe
    from training.second_core import second_core
    from training.splits import Split

    split, rule = Split.parse(split_text), context.settings.threshold
    recipes = [load_recipe(name) for name in _recipe_names(recipe_lists)]
    if len({recipe.name for recipe in recipes}) < len(recipes):
        raise UserError("Two of the recipes have the same name. Give one another `name`.")
    schema, dataset = load_for_training(context, file, schema_file)
    delay_s = schema.default_label_delay_s if label_delay_s is None else label_delay_s
    folds = split.folds(schema, dataset, split_seed)
    if report:
        report.mkdir(parents=True, exist_ok=True)
    with activity("Evaluating") as spinner, second_core():
        progress = spinner if sys.stderr.isatty() else log.info
        results = [
            evaluation.evaluate(
                recipe,
                schema,
                folds,
                label_delay_s=delay_s,
                seed=seed,
                rule=rule,
                progress=progress,
            )
            for recipe in recipes
        ]
        progress("Bootstrap intervals")
        setting = {
            "split": str(split),
            "split_seed": split_seed,
            "seed": seed,
            "label_delay_s": delay_s,
            "duplicates_dropped": sum(fold.duplicates for fold in folds),
        }
        lines = [line | setting for line in evaluation.summarise(results, seed)]
    if context.json:
        for line in lines:
            print_json(line)
    else:
        _print_tables(lines)
    if report:
        from training.evaluation_report import write_report

        with activity("Writing the report"):
            title = f"Evaluation on {Path(file).name}"
            write_report(report / "report.html", title, results, lines)
        click.echo(f"Wrote {report / 'report.html'}.", err=True)


def _recipe_names(lists: tuple[str, ...]) -> list[str]:
    """Each once, in order. A file's name may itself hold a comma."""
    groups = ([text] if Path(text).is_file() else text.split(",") for text in lists)
    return list(dict.fromkeys(name.strip() for group in groups for name in group))


def _print_tables(lines: list[dict[str, Any]]) -> None:
    from fraudstream.terminal import print_table
    from training import evaluation_tables as tables

    print(tables.setting_sentences(lines[0]))
    for own in tables.by_recipe(lines):
        print()
        print_table(*tables.figure_table(own))
    if "versus" in lines[-1]:
        print()
        print_table(*tables.comparison_table(lines))
        print(tables.anova_sentence(lines))
