"""`fraudstream simulate`."""

import json
from pathlib import Path

import click

from fraudstream.context import Context
from fraudstream.options import command, seed_option


@command()
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    help="The file to write: .csv, .csv.gz, .parquet, .jsonl or .jsonl.gz.",
)
@click.option("--cards", type=click.IntRange(1), default=2000, show_default=True)
@click.option("--days", type=click.IntRange(1, 3650), default=30, show_default=True)
@seed_option
def simulate(context: Context, out: Path, cards: int, days: int, seed: int) -> None:
    """Write simulated transactions with fraud patterns."""
    from replay import simulator
    from replay.export import exporter

    export = exporter(out)
    frame = simulator.simulate(cards, days, seed)
    export(frame)
    rows, frauds = len(frame), int(frame["is_fraud"].sum())
    if context.json:
        click.echo(json.dumps({"file": str(out), "transactions": rows, "frauds": frauds}))
    else:
        click.echo(f"Wrote {rows:,} simulated transactions, {frauds:,} of them frauds, to {out}.")
