"""Reading topics outside any group, from offsets that the caller keeps."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from streams import topics
from streams.kafka import Kafka
from streams.topics import Place


class Record(NamedTuple):
    topic: str
    partition: int
    offset: int
    timestamp_ms: int
    value: bytes


class Reader:
    """`positions` are the offsets to read next. `caught_up` says that all were seen to end."""

    def __init__(self, kafka: Kafka, positions: Mapping[Place, int]) -> None:
        self.positions = dict(positions)
        self._behind = set(positions)
        self._consumer = kafka.consumer()
        self._consumer.assign([TopicPartition(*place, at) for place, at in positions.items()])

    @classmethod
    def of(cls, kafka: Kafka, *names: str, from_beginning: bool = True) -> Self:
        where = topics.places(kafka, *names)
        return cls(kafka, topics.offsets(kafka, where, earliest=from_beginning, committed=True))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._consumer.close()

    @property
    def caught_up(self) -> bool:
        return not self._behind

    def is_behind(self, place: Place) -> bool:
        return place in self._behind

    def poll(self, timeout_s: float, limit: int = 10_000) -> list[Record]:
        """What has arrived, waiting for the first record only."""
        first = self._consumer.poll(timeout_s)
        if first is None:
            return []
        records = []
        for message in (first, *self._consumer.consume(limit - 1, 0)):
            place, offset = (message.topic() or "", message.partition() or 0), message.offset() or 0
            if (error := message.error()) is None:
                records.append(
                    Record(*place, offset, message.timestamp()[1], message.value() or b"")
                )
                self.positions[place] = offset + 1
                self._behind.add(place)
            elif error.code() == KafkaError._PARTITION_EOF:
                self.positions[place] = offset
                self._behind.discard(place)
            else:
                raise KafkaException(error)
        return records

    def to_end(self, limit: int = 10_000) -> Iterator[Record]:
        """Every record up to where each partition is first seen to end."""
        unfinished = set(self.positions)
        while unfinished:
            yield from self.poll(0.2, limit)
            unfinished &= self._behind
