"""The process around a service: threads, logs, signals, and the pause for a reset."""

import contextlib
import importlib
import logging
import os
import signal
import sys
from pathlib import Path
from typing import Any

import click

from fraudstream.context import Context
from fraudstream.options import stack

log = logging.getLogger(__name__)
service_options = stack(
    click.option(
        "--heartbeat",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Touch this file every second while the service is healthy.",
    ),
)


def serve(context: Context, name: str, module: str, heartbeat: Path | None, **own: Any) -> None:
    """Call the module's `run` with a `Service` and the service's own options."""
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
    run = importlib.import_module(module).run
    with service.serving(), contextlib.suppress(Stopped):
        run(service, **own)
    if service.paused and not service.stop.is_set():
        log.info("Starting afresh once the reset or recovery is over.")
        os.execv(sys.executable, sys.orig_argv)
    # A retraining under way must not hold up the stop. Its request stays queued.
    os._exit(0)
