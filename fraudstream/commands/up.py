"""`fraudstream up`: every service, supervised, with a local broker unless there is another."""

import contextlib
import dataclasses
import logging
import time
from collections.abc import Callable

import click

from fraudstream.context import Context
from fraudstream.options import command
from fraudstream.serving import start_log
from fraudstream.signals import stop_on_signals
from models.errors import UserError

log = logging.getLogger(__name__)


@command()
@click.option(
    "--scorers",
    type=click.IntRange(1, 64),
    help="Scorer processes. Those beyond the number of partitions stand by.  [default: 1]",
)
def up(context: Context, scorers: int | None) -> None:
    """Run the scorer, monitor, trainer and dashboard until Ctrl-C, and restart any that ends.

    \b
    fraudstream up                             with this home's local broker
    fraudstream up -b kafka:9092 --scorers 4   with your Kafka
    """
    from fraudstream.broker import LocalBroker
    from models.atomic import locked
    from streams.locks import lock_path

    start_log(context, "up")
    scorers = scorers or context.settings.scorers
    with contextlib.suppress(KeyboardInterrupt), stop_on_signals(), contextlib.ExitStack() as held:
        prefix, own_kafka = context.names.prefix, context.bootstrap_setting
        try:
            held.enter_context(locked(lock_path(context.home, prefix, "up"), wait=False))
        except BlockingIOError:
            raise UserError(
                f"`fraudstream up` already runs on {context.home} with the prefix {prefix}. "
                "Stop it first, or add a scorer to it with `fraudstream run scorer`."
            ) from None
        broker = held.enter_context(contextlib.closing(LocalBroker(context.home, context.cache)))
        while True:
            _supervise(context, scorers, lambda: own_kafka or broker.ensure())


def _supervise(context: Context, scorers: int, locate_kafka: Callable[[], str]) -> None:
    """Keep the services running for as long as Kafka keeps its address."""
    from fraudstream.supervisor import Supervisor

    address = locate_kafka()
    context = dataclasses.replace(context, bootstrap_server=address)
    context.kafka()
    names = ["scorer"] if scorers == 1 else [f"scorer {n + 1}" for n in range(scorers)]
    commands = {name: ["run", "scorer"] for name in names}
    commands |= {name: ["run", name] for name in ("monitor", "trainer", "dashboard")}
    commands = {name: words + ["--json"] * context.json for name, words in commands.items()}
    with Supervisor(commands, context.child_environment()) as supervisor:
        log.info("Started %s on Kafka at %s. Ctrl-C stops them.", ", ".join(commands), address)
        while locate_kafka() == address:
            supervisor.poll()
            time.sleep(0.2)
        log.warning("The local broker is on a new port. Restarting the services.")
