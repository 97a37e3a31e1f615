"""The long run: python -m tests.faults [--faults 200] [--transactions 2000000] [--seed 1]"""

import json
import logging
import os
import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import click

from fraudstream.signals import stop_on_signals


@click.command(context_settings={"show_default": True})
@click.option("--faults", default=200)
@click.option("--transactions", default=2_000_000, help="At least so many.")
@click.option("--seed", default=1)
@click.option("--brokers", default=3)
@click.option("--partitions", default=4)
@click.option("--minutes", default=90, help="Start no more faults after this long.")
@click.option(
    "--switch-off", type=click.Choice(["transactions", "restore"]), help="To see it fail."
)
def main(faults, transactions, seed, brokers, partitions, minutes, switch_off):
    """Check exactly-once scoring under random faults. The logs of a run that fails are kept."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    from tests.faults.harness import Run, plan

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X")
    logging.getLogger("tests").setLevel(logging.INFO)
    logging.getLogger("librdkafka").setLevel(logging.CRITICAL)
    folder = Path(tempfile.mkdtemp(prefix="fraudstream-faults-"))
    click.echo(f"Logs are in {folder}", err=True)
    with stop_on_signals(), ExitStack() as stack:
        run = Run(stack, folder, transactions, seed, brokers, partitions)
        figures = run.under(plan(seed, faults, brokers), sabotage=switch_off, minutes=minutes)
    click.echo(json.dumps(figures, indent=2))
    if any(figures["wrong"].values()):
        sys.exit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
