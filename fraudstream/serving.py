"""The process around a service: threads, logs, metrics, signals, and the pause for a reset."""

import contextlib
import ctypes
import importlib
import logging
import os
import platform
import signal
import sys
from pathlib import Path
from typing import Any

import click

from fraudstream.context import Context
from fraudstream.logs import log_as_service
from fraudstream.options import stack

log = logging.getLogger(__name__)
METRICS_PORTS = {"scorer": 9500, "monitor": 9520, "trainer": 9540, "dashboard": 9560}
OTHER_METRICS_PORT = 9580
_M_ARENA_MAX = -8
service_options = stack(
    click.option(
        "--heartbeat",
        type=click.Path(dir_okay=False, path_type=Path),
        help="Touch this file every second while the service is healthy.",
    ),
    click.option(
        "--metrics-port",
        type=click.IntRange(0, 65_535),
        help="Port of /metrics and /health.  [default: a free one from 9500; see `status`]",
    ),
)


def start_log(context: Context, name: str) -> None:
    logs = context.settings.logs
    log_as_service(name, as_json=context.json or logs.format == "json", level=logs.level)


def _share_one_heap() -> None:
    """Arrow and each thread would have a heap of their own, and each heap would keep its peak."""
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def serve(
    context: Context,
    name: str,
    module: str,
    heartbeat: Path | None,
    metrics_port: int | None = None,
    page_url: str | None = None,
    **own: Any,
) -> None:
    """Call the module's `run` with a `Service` and the service's own options."""
    # Each service is one core's work. More threads would only take turns with the others'.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    _share_one_heap()
    start_log(context, name)
    from fraudstream.health import answer_probes
    from fraudstream.listening import address, listen
    from fraudstream.roster import present

    usual = METRICS_PORTS.get(name, OTHER_METRICS_PORT)
    listener = listen(context.settings.metrics.host, metrics_port, usual, f"{name}'s metrics")
    with present(context.home, context.names.prefix, name, address(listener), page_url) as presence:
        answer_probes(listener, name, presence)
        from streams.service import Service, Stopped

        class Watched(Service):
            def beat(self) -> None:
                super().beat()
                presence.beat()

        service = Watched(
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
