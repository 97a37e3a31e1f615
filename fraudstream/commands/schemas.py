"""`schemas`: the JSON Schema of each topic's messages."""

import json

import click

from fraudstream.context import Context
from fraudstream.options import command

TOPICS = ("labels", "decisions", "alerts", "drift", "retrain", "models", "dead-letters")


@command("schemas")
@click.argument("topic", type=click.Choice(["transactions", *TOPICS]))
def schemas(context: Context, topic: str) -> None:
    """Print the JSON Schema of a topic's messages. That of transactions is this home's own.

    \b
    fraudstream schemas alerts
    """
    import msgspec

    from models.journal import ModelEvent
    from streams import messages as m
    from streams.transaction_codec import TransactionCodec

    kinds = m.Label, m.Decision, m.Alert, m.DriftEvent, m.RetrainRequest, ModelEvent, m.DeadLetter
    kind = (
        kinds[TOPICS.index(topic)]
        if topic in TOPICS
        else TransactionCodec(context.store.champion().schema).message_type
    )
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    print(json.dumps(dialect | msgspec.json.schema(kind), indent=None if context.json else 2))
