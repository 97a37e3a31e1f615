"""Giving a home the topics that its data needs."""

from pathlib import Path

from models.atomic import locked
from models.schema import Schema
from models.store import Store
from streams import topics
from streams.kafka import Kafka

DEFAULT_PARTITIONS = 8


def partitions_for(schema: Schema | None, asked: int | None) -> int:
    return 1 if schema and not schema.card else asked or DEFAULT_PARTITIONS


def provision(kafka: Kafka, home: Path, partitions: int | None) -> None:
    """Data with cards gets `partitions`, and data with none gets one.

    While no model says which it is, the input has one partition, and a note in the home lets it
    grow later if nothing has been written to it by then.
    """
    topic = kafka.names.transactions
    note = home / "run" / f"{kafka.names.prefix}.provisional"
    if (schema := Store(home).schema()) is None:
        if topic not in topics.partition_counts(kafka) and partitions is None:
            note.parent.mkdir(parents=True, exist_ok=True)
            note.touch()
        topics.ensure_topics(kafka, partitions or 1)
        return
    count = partitions_for(schema, partitions)
    with locked(note.with_suffix(".topics.lock")):
        topics.ensure_topics(kafka, count, grow=note.exists())
        note.unlink(missing_ok=True)
