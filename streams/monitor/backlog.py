"""Partitions whose transactions wait for a scorer. They are silent, but not idle."""

from contextlib import suppress

from confluent_kafka import KafkaException, TopicPartition

from streams import topics
from streams.kafka import Kafka

ASK_EVERY_S = 1.0


class Backlog:
    def __init__(self, kafka: Kafka) -> None:
        self._kafka, self._inputs = kafka, topics.places(kafka, kafka.names.transactions)
        unstable = {"isolation.level": "read_uncommitted"}
        self._group = kafka.consumer(kafka.names.scorer_group, **unstable)
        self._ends = topics.offsets(kafka, self._inputs, committed=True)
        self._waiting: set[int] = set()
        self._asked_at = -ASK_EVERY_S

    def waiting(self, wall_s: float) -> set[int]:
        """Those with input that was there at the last asking and is still not scored."""
        if wall_s > self._asked_at + ASK_EVERY_S:
            self._asked_at = wall_s
            with suppress(KafkaException):  # In an outage, the last answer stands.
                self._ask()
        return self._waiting

    def close(self) -> None:
        self._group.close()

    def _ask(self) -> None:
        asked = [TopicPartition(*place) for place in self._inputs]
        scored = self._group.committed(asked, ASK_EVERY_S)
        earliest = topics.offsets(self._kafka, self._inputs, earliest=True)
        self._waiting = {
            each.partition
            for place, each in zip(self._inputs, scored, strict=True)
            if max(each.offset, earliest[place]) < self._ends[place]
        }
        self._ends = topics.offsets(self._kafka, self._inputs, committed=True)
