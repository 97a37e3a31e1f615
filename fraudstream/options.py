"""The flags that commands share, and the decorator that makes a command."""

import functools
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from fraudstream.context import Context
from fraudstream.logs import PACKAGES
from models.durations import parse_duration

Action = Callable[..., None]


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="fraudstream")
def program() -> None:
    """Streaming card-fraud detection on Kafka.

    \b
    See the whole loop:  fraudstream demo
    Run it yourself:     fraudstream train creditcard --until 86400
                         fraudstream up
                         fraudstream replay creditcard --from 86400
                         fraudstream alerts
    """
    logging.basicConfig(format="%(message)s")
    for package in PACKAGES:
        logging.getLogger(package).setLevel(logging.INFO)


def stack(*options: Callable[[Action], Action]) -> Callable[[Action], Action]:
    return lambda action: functools.reduce(lambda f, option: option(f), options[::-1], action)


_everywhere = stack(
    click.option(
        "--home",
        type=click.Path(file_okay=False, path_type=Path),
        envvar="FRAUDSTREAM_HOME",
        help="Folder of the models, the ledger, settings.toml and the local broker's data.",
    ),
    click.option(
        "-b",
        "--bootstrap-server",
        envvar="FRAUDSTREAM_BOOTSTRAP_SERVER",
        metavar="HOST:PORT",
        help="Your Kafka. Without it, the home's local broker.",
    ),
    click.option(
        "--prefix",
        envvar="FRAUDSTREAM_PREFIX",
        help="Start of every topic, group and transactional id.  [default: fraud]",
    ),
    click.option(
        "-X", "properties", multiple=True, metavar="KEY=VALUE", help="A Kafka client property."
    ),
    click.option(
        "-F",
        "properties_file",
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        envvar="FRAUDSTREAM_KAFKA_CONFIG",
        help="A file of Kafka client properties.",
    ),
    click.option(
        "--partitions",
        type=click.IntRange(1, 1024),
        envvar="FRAUDSTREAM_PARTITIONS",
        help="Partitions of new topics, where the data has cards.  [default: 8]",
    ),
    click.option(
        "--offline", is_flag=True, envvar="FRAUDSTREAM_OFFLINE", help="Download no data set."
    ),
    click.option("--json", is_flag=True, help="Print JSON in place of tables."),
)


def command(name: str | None = None, group: click.Group = program) -> Callable[[Action], Action]:
    """Make a command whose first argument is the `Context` of the flags that go everywhere.

    Put it above the command's own options.
    """

    def register(action: Action) -> Action:
        def run(**flags: Any) -> None:
            action(Context.of(flags), **flags)
            sys.stdout.flush()  # Here a closed pipe ends us quietly, and at exit it would not.

        # Click lists options last to first, so the command's own go on after the shared ones.
        shared: Any = _everywhere(run)
        shared.__click_params__ += getattr(action, "__click_params__", [])
        group.command(name or action.__name__, help=action.__doc__)(shared)
        return action

    return register


label_delay_option = click.option(
    "--label-delay",
    "label_delay_s",
    metavar="DURATION",
    callback=lambda _context, _option, text: None if text is None else parse_duration(text),
    help="How long after a transaction its label is known, like 0, 15m or 7d.",
)
schema_option = click.option(
    "--schema",
    "schema_file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A TOML file that names the columns' parts. Without it they are inferred.",
)
recipe_option = click.option(
    "--recipe", default="default", show_default=True, help="A recipe's name, or its TOML file."
)
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**31 - 1), default=0, show_default=True
)
training_options = stack(recipe_option, schema_option, seed_option, label_delay_option)
replay_options = stack(
    click.option(
        "--labels",
        type=click.Choice(["all", "fraud-only"]),
        default="all",
        show_default=True,
        help="Which labels to send.",
    ),
    click.option(
        "--drift",
        "drifts",
        multiple=True,
        metavar="KIND@T",
        help="Invent drift from time T: pattern, gradual, traffic, stuck or scaled. "
        "KIND:COLUMN@T names the column.",
    ),
)
