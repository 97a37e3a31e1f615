"""`run`: one service in the foreground."""

from typing import Any

from fraudstream.context import Context
from fraudstream.options import command, program
from fraudstream.serving import serve, service_options


@program.group("run")
def group() -> None:
    """Run one service in the foreground, as a container does.

    \b
    fraudstream run scorer -b kafka:9092
    """


@command(group=group)
@service_options
def scorer(context: Context, **how: Any) -> None:
    """Decide on transactions. Run up to one for each partition."""
    serve(context, "scorer", "streams.scorer.service", **how)


@command(group=group)
@service_options
def monitor(context: Context, **how: Any) -> None:
    """Keep the ledger, publish merchant risk and watch for drift. A second one stands by."""
    serve(context, "monitor", "streams.monitor.service", **how)


@command(group=group)
@service_options
def trainer(context: Context, **how: Any) -> None:
    """Answer retraining requests. A second one stands by."""
    serve(context, "trainer", "streams.trainer", **how)
