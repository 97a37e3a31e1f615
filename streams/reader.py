"""Reading topics outside any group, from offsets that the caller keeps."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from streams import topics
from streams.kafka import TIMEOUT_S, Kafka, raise_if_lasting
from streams.topics import Place

POLL_S = 0.2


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
                raise_if_lasting(error)
        return records

    def to_end(
        self, limit: int = 10_000, at_least: Mapping[Place, int] | None = None
    ) -> Iterator[Record]:
        """Every record up to where each partition is first seen to end.

        A new leader or a follower may show too early an end. `at_least` rules that out.
        """
        unfinished, ends, waited_s = set(self.positions), at_least or {}, 0.0
        while unfinished:
            records = self.poll(POLL_S, limit)
            yield from records
            unfinished &= self._behind | {p for p, end in ends.items() if self.positions[p] < end}
            waited_s = 0 if records else waited_s + POLL_S
            if unfinished and waited_s > TIMEOUT_S:
                problem = f"no answer about {min(unfinished)[0]} within {TIMEOUT_S:.0f} s"
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT, problem))
