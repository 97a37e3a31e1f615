"""Reading topics outside any group, from offsets that the caller keeps."""

from collections.abc import Iterator, Mapping
from itertools import filterfalse
from typing import NamedTuple, Self

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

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


def origin(message: Message) -> tuple[str, int, int]:
    return message.topic() or "", message.partition() or 0, message.offset() or 0


class Reader:
    """`positions` are the offsets to read next. `caught_up` says that all were seen to end."""

    def __init__(self, kafka: Kafka, positions: Mapping[Place, int], **settings: int) -> None:
        self.positions = dict(positions)
        self.held: set[Place] = set()
        self._behind = set(positions)
        self._consumer = kafka.consumer(None, **settings)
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

    def hold(self, places: set[Place]) -> None:
        """Fetch nothing from these places until a later call leaves them out."""
        if stopping := places - self.held:
            self._consumer.pause([TopicPartition(*place) for place in stopping])
        if going := self.held - places:
            self._consumer.resume([TopicPartition(*place) for place in going])
        self.held = places
        self._behind |= stopping | going

    def poll(self, timeout_s: float, limit: int = 10_000) -> list[Record]:
        """What has arrived, waiting for the first record only."""
        return [
            Record(*origin(message), message.timestamp()[1], message.value() or b"")
            for message in self.messages(timeout_s, limit)
        ]

    def messages(self, timeout_s: float, limit: int) -> list[Message]:
        """The same, as the client gives them, which is several times cheaper."""
        first = self._consumer.poll(timeout_s)
        if first is None:
            return []
        messages = [first, *self._consumer.consume(limit - 1, 0)]
        eventful = any(map(Message.error, messages))
        for message in messages if eventful or len(self.positions) > 1 else messages[-1:]:
            topic, partition, offset = origin(message)
            if (error := message.error()) is None:
                self.positions[topic, partition] = offset + 1
                self._behind.add((topic, partition))
            elif error.code() == KafkaError._PARTITION_EOF:
                self.positions[topic, partition] = offset
                self._behind.discard((topic, partition))
            else:
                raise_if_lasting(error)
        return list(filterfalse(Message.error, messages)) if eventful else messages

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
