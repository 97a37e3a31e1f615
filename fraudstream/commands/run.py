"""`run`: one service in the foreground."""

import contextlib
import importlib
import logging
import os
import signal
import sys
from pathlib import Path

import click

from fraudstream.context import Context
from fraudstream.options import command

SERVICES = {
    "scorer": "streams.scorer.service",
    "monitor": "streams.monitor.service",
    "trainer": "streams.trainer",
}
log = logging.getLogger(__name__)


@command()
@click.argument("name", type=click.Choice(list(SERVICES)))
@click.option(
    "--heartbeat",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Touch this file every second while the service is healthy.",
)
def run(context: Context, name: str, heartbeat: Path | None) -> None:
    """Run one service in the foreground, as a container does.

    \b
    fraudstream run scorer -b kafka:9092
    """
    # Each service is one core's work. More threads would only take turns with the others'.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    logging.basicConfig(format=f"%(asctime)s {name}: %(message)s", datefmt="%X", force=True)
    logging.getLogger("aiokafka").setLevel(logging.ERROR)
    from streams.service import Service, Stopped

    service = Service(
        context.kafka(), context.home, context.settings, context.partitions_setting, heartbeat
    )
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: service.stop.set())
    module = importlib.import_module(SERVICES[name])
    with service.serving(), contextlib.suppress(Stopped):
        module.run(service)
    if service.paused and not service.stop.is_set():
        log.info("Starting afresh once the reset or recovery is over.")
        os.execv(sys.executable, sys.orig_argv)
    # A retraining under way must not hold up the stop. Its request stays queued.
    os._exit(0)
