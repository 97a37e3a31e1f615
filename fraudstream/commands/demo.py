"""`demo`: the whole loop, ending by itself."""

import logging
import os
import tempfile
import time
from pathlib import Path

import click

from fraudstream.context import Context
from fraudstream.options import command, schema_option
from models.errors import UserError

log = logging.getLogger(__name__)
KEPT = ("FRAUDSTREAM_CACHE", "FRAUDSTREAM_DATE_ORDER")


@command()
@click.argument("file", required=False)
@schema_option
@click.option(
    "--seconds",
    type=click.FloatRange(1),
    default=45,
    show_default=True,
    help="How long the replay takes, apart from retraining.",
)
def demo(context: Context, file: str | None, schema_file: Path | None, seconds: float) -> None:
    """Train on half of FILE, replay the rest with a new fraud pattern, and watch the loop adapt.

    With no FILE it uses creditcard.csv, or simulated data if that cannot be downloaded. It runs
    in a throwaway home with a broker of its own, whatever the flags and settings say.

    \b
    fraudstream demo
    fraudstream demo transactions.csv --seconds 90
    """
    from fraudstream.inputs import load_for_training, locate
    from fraudstream.signals import stop_on_signals

    started = time.monotonic()
    for name in [n for n in os.environ if n.startswith("FRAUDSTREAM_") and n not in KEPT]:
        del os.environ[name]
    with stop_on_signals(), tempfile.TemporaryDirectory(prefix="fraudstream-demo-") as folder:
        own = Context(Path(folder), partitions=2, offline=context.offline, json=context.json)
        try:
            path = locate(own, file or "creditcard")
            source = path.name
        except UserError as error:
            if file:
                raise
            log.warning("%s\nRunning on SIMULATED data instead.", error)
            path, source = _simulated(own.home), "simulated data"
        # A draft schema must outlive the throwaway home.
        schema, dataset = load_for_training(own, str(path), schema_file)

        from fraudstream.demo import Demo
        from fraudstream.demo_screen import Screen

        Demo(own, Screen(context.json, source), started, seconds).run(schema, dataset)


def _simulated(folder: Path) -> Path:
    from replay.simulator import simulate

    path = folder / "simulated.parquet"
    simulate(cards=1500, days=40, seed=0).to_parquet(path)
    return path
