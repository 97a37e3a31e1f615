"""`fraudstream broker`: the home's Apache Kafka, in the foreground."""

import contextlib
import json
import time

import click

from fraudstream.context import Context
from fraudstream.options import command
from fraudstream.signals import stop_on_signals


@command()
@click.option(
    "--port",
    type=click.IntRange(1, 65535),
    help="Where to listen on 127.0.0.1.  [default: the last port, or a free one]",
)
def broker(context: Context, port: int | None) -> None:
    """Run a local single-node Apache Kafka until Ctrl-C.

    It prints its address once it is ready, and other commands on this home find it by themselves.
    If the home's broker already runs, this prints that one's address and takes over when it stops.
    """
    from fraudstream.broker import LocalBroker

    local = LocalBroker(context.home, context.cache, port)
    with contextlib.suppress(KeyboardInterrupt), stop_on_signals(), contextlib.closing(local):
        while True:
            address = local.ensure()
            click.echo(json.dumps({"bootstrap_server": address}) if context.json else address)
            while local.ensure() == address:
                time.sleep(0.2)
