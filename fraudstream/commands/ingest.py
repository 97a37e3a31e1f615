"""`run ingest`: attach a topic that the team already has."""

from pathlib import Path
from typing import Any

import click

from fraudstream.commands.run import group
from fraudstream.context import Context
from fraudstream.options import command
from fraudstream.serving import serve, service_options
from models.errors import UserError


@command(group=group)
@click.argument("topic", required=False)
@click.option(
    "--field",
    "pairs",
    multiple=True,
    metavar="NAME=PATH",
    help="Where a column or a part lies in a message.  [default: under its own name]",
)
@click.option(
    "--kind",
    type=click.Choice(["transactions", "chargebacks", "labels"]),
    help="What the topic holds. Every chargeback is a fraud.  [default: transactions]",
)
@click.option("--from-beginning", is_flag=True, help="At first, start at the oldest record.")
@click.option("--from-end", is_flag=True, help="At first, start at the end, as by default.")
@click.option(
    "--registry",
    metavar="URL",
    envvar="FRAUDSTREAM_REGISTRY",
    help="The schema registry, for Avro. With a password, use FRAUDSTREAM_REGISTRY or the file.",
)
@click.option(
    "--wait",
    metavar="DURATION",
    help="How long a record waits for earlier ones on quiet partitions.  [default: 0.25s]",
)
@click.option(
    "--config",
    "file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A TOML file with the keys topic, kind, start and wait, and [fields] and [registry].",
)
@service_options
def ingest(
    context: Context,
    topic: str | None,
    pairs: tuple[str, ...],
    kind: str | None,
    from_beginning: bool,
    from_end: bool,
    registry: str | None,
    wait: str | None,
    file: Path | None,
    **how: Any,
) -> None:
    """Turn your own TOPIC, in JSON or Avro, into transactions or labels, exactly once.

    \b
    fraudstream run ingest payments --field card=payer.pan --field time=created_at
    fraudstream run ingest disputes --kind chargebacks --field id=payment.id
    fraudstream run ingest --config payments.toml
    """
    from streams.ingest.source import load_source

    if from_beginning and from_end:
        raise UserError("Give --from-beginning or --from-end, and not both.")
    start = "beginning" if from_beginning else "end" if from_end else None
    source = load_source(file, pairs, registry, topic=topic, kind=kind, start=start, wait=wait)
    serve(context, "ingest", "streams.ingest.service", source=source, **how)
