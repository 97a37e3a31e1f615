"""`backtest`: the whole loop in event time, with no broker."""

import tempfile
from dataclasses import replace
from pathlib import Path

import click

from fraudstream.context import Context
from fraudstream.options import command, replay_options, training_options
from fraudstream.startup import brisk
from models.errors import UserError


@command()
@click.argument("file")
@click.option(
    "--from", "start", required=True, metavar="T", help="Train on what is known at this time."
)
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write.",
)
@training_options
@replay_options
@brisk()
def backtest(
    context: Context,
    file: str,
    start: str,
    out: Path,
    recipe: str,
    schema_file: Path | None,
    seed: int,
    label_delay_s: float | None,
    labels: str,
    drifts: tuple[str, ...],
) -> None:
    """Run scorer, monitor and trainer over FILE in event time. The home does not change.

    It writes decisions.csv, drift.jsonl, models.jsonl and report.html.

    \b
    fraudstream backtest creditcard --from 86400 --out report
    fraudstream backtest creditcard --from 86400 --drift pattern@100000 --out report
    """
    from fraudstream.inputs import load_for_training
    from fraudstream.install import install
    from fraudstream.terminal import activity, print_json, print_table, progress_bar
    from models.transactions import FRAUD
    from replay.backtest import Backtest
    from replay.backtest_report import quality_cells, write_results
    from replay.drift import inject, plan_drifts
    from replay.labels import Labelling
    from training.first_version import train_on
    from training.recipe import load_recipe
    from training.second_core import second_core

    policy, chosen = context.settings, load_recipe(recipe)
    with tempfile.TemporaryDirectory(prefix="fraudstream-backtest-") as folder:
        scratch = replace(context, home=Path(folder), offline=context.offline or policy.offline)
        schema, dataset = load_for_training(scratch, file, schema_file)
        from_s, times = schema.parse_time(start), dataset.transactions.time
        if from_s > times[-1]:
            raise UserError(
                f"--from is after the last transaction, at {schema.format_time(times[-1])}."
            )
        planned = plan_drifts(drifts, schema, [dataset], float(times[-1]))
        rest = inject(planned, dataset[int(times.searchsorted(from_s)) :])
        if not (rest.label == FRAUD).any():
            raise UserError("No fraud is labelled from --from on, so there is nothing to judge by.")
        out.mkdir(parents=True, exist_ok=True)
        with activity("Training") as step, second_core():
            version, history = train_on(
                schema,
                dataset,
                chosen,
                until_s=from_s,
                seed=seed,
                label_delay_s=label_delay_s,
                rule=policy.threshold,
                progress=step,
            )
        manifest = install(scratch, version, history, f"trained on {Path(file).name}")
        ledger = scratch.ledger(schema)
        if planned:
            ledger.mark_injected_drift()
        labelling = Labelling(manifest.label_delay_s, labels == "fraud-only")
        with progress_bar("Backtesting", len(rest)) as progress, second_core():
            outcome = Backtest(scratch.store, ledger, labelling, policy).run(rest, progress)
        changes = scratch.store.journal.events()[0]
    summary = write_results(out, Path(file).name, schema, rest, outcome, changes, planned)
    if context.json:
        return print_json(summary)
    header = ("", "PR-AUC", "PRECISION", "RECALL", "MONEY CAUGHT")
    rows = [(name, *quality_cells(row)) for name, row in summary["quality"].items()]
    print_table(header, rows)
    return print(
        f"{summary['drift_events']} drift events, {summary['swaps']} swaps. "
        f"See {out / 'report.html'}."
    )
