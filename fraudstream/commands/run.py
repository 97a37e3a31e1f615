"""`run`: one service in the foreground."""

from typing import Any

import click

from fraudstream.context import Context
from fraudstream.options import command, program
from fraudstream.serving import serve, service_options
from fraudstream.startup import without

DASHBOARD_PORT = 8470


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
    with without("pandas", "scipy"):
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


@command(group=group)
@click.option("--host", help="Address to listen on. Off loopback it asks for a token.")
@click.option(
    "--port",
    type=click.IntRange(0, 65_535),
    help=f"[default: {DASHBOARD_PORT}, or the next that is free]",
)
@service_options
def dashboard(context: Context, host: str | None, port: int | None, **how: Any) -> None:
    """Serve the web page: alerts, their reasons, quality, and the model versions.

    \b
    fraudstream run dashboard
    fraudstream run dashboard --host 0.0.0.0 --port 8470
    """
    from fraudstream.listening import address, listen

    own = context.settings.dashboard
    listener = listen(
        host or own.host, own.port if port is None else port, DASHBOARD_PORT, "dashboard"
    )
    serve(
        context,
        "dashboard",
        "fraudstream.dashboard.service",
        page_url=f"http://{address(listener)}/",
        listener=listener,
        allowed_hosts=own.allowed_hosts,
        **how,
    )
