"""The labels topic as verdicts, read as far as the clock needs."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress

from confluent_kafka import KafkaException, Message

from models.schema import Schema
from streams import topics
from streams.kafka import Kafka, Sender
from streams.label_codec import decode_labels
from streams.messages import DeadLetter, encode
from streams.reader import Reader, origin
from streams.topics import Place
from training.entries import Verdicts

BATCH_ROWS = 2000
"""Few enough for their messages to stay in the processor's cache."""
ASK_AFTER_S = 0.15
"""A topic that is never quiet is never seen to end, so Kafka is then asked where it ends."""
FETCHING = {"queued.min.messages": 10 * BATCH_ROWS, "max.partition.fetch.bytes": 256 * 1024}


class LabelFeed:
    """`untimed_s` is the time of a label that has none and comes before the clock is set."""

    def __init__(
        self,
        kafka: Kafka,
        start: dict[Place, int],
        schema: Schema,
        sender: Sender,
        untimed_s: float,
    ) -> None:
        self._kafka, self._schema, self._sender, self._untimed_s = kafka, schema, sender, untimed_s
        self.reader = Reader(kafka, start, **FETCHING)
        self._heard_s = -math.inf

    def is_past(self, clock_s: float) -> bool:
        return self._heard_s > clock_s

    def until(self, clock_s: float) -> Iterator[Verdicts]:
        """Labels past the clock or to their end, or a backlog would look like no labels."""
        yield self._read(clock_s, 0)
        ask_at, ends = time.monotonic() + ASK_AFTER_S, dict[Place, int]()
        while not (self.reader.caught_up or self.is_past(clock_s)):
            if not ends and time.monotonic() > ask_at:
                with suppress(KafkaException):  # The watchdog ends an outage that lasts.
                    ends = topics.offsets(self._kafka, list(self.reader.positions), committed=True)
            if ends and all(self.reader.positions[place] >= end for place, end in ends.items()):
                return
            yield self._read(clock_s, 0.05)

    def _read(self, clock_s: float, timeout_s: float) -> Verdicts:
        messages = self.reader.messages(timeout_s, BATCH_ROWS)
        values = [value or b"" for value in map(Message.value, messages)]
        now_s = clock_s if math.isfinite(clock_s) else self._untimed_s
        verdicts, faults = decode_labels(self._schema, values, now_s, time.time())
        for place, reason in faults.items():
            letter = DeadLetter(*origin(messages[place]), reason)
            self._sender.send(self._kafka.names.dead_letters, encode(letter))
        if len(verdicts):
            self._heard_s = float(verdicts.time[-16:].min())
        return verdicts
