"""The models topic: a copy of the store's journal."""

from models.store import Store
from streams.kafka import Kafka
from streams.messages import encode


def publish_journal(kafka: Kafka, store: Store) -> None:
    """Send the events that the topic lacks, such as those made while no broker ran."""
    topic = kafka.names.models
    store.journal.deliver(topic, lambda events: kafka.send(topic, map(encode, events)))
