"""Ingest: one process reads all of a source's partitions, since it merges them."""

import gc
import logging
import time
from contextlib import closing, suppress

import numpy as np
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from models.arrays import Ints
from models.errors import UserError
from models.tokens import Tokens
from streams import topics
from streams.ingest.merge import Lane, Merge, Rows
from streams.ingest.picking import Unframe
from streams.ingest.progress import Progress, group_name
from streams.ingest.source import Source
from streams.ingest.translator import Translator
from streams.kafka import TIMEOUT_S, raise_if_lasting
from streams.long_ids import has_long_ids
from streams.messages import DeadLetter
from streams.service import Service, Stopped

log = logging.getLogger(__name__)
BATCH_ROWS = 10_000
GATHER_S = 0.02
NEW_TOPIC_S = 2.0
"""A topic that was just made shows after a moment."""
LOOK_EVERY_S = 5.0
"""For partitions that were added."""


class Ingest:
    def __init__(self, service: Service, source: Source, consumer: Consumer) -> None:
        self._service, self._kafka, self._consumer = service, service.kafka, consumer
        self._topic, self._waited_at = source.topic, -np.inf
        self._progress = progress = Progress(self._kafka, service.home, source, consumer)
        log.info("Reading %s from %s.", source.topic, progress.start)
        champion, ledger = service.await_model()
        # With no id column, a home learns what its ids look like from its first transactions.
        known = bool(champion.schema.id) or source.kind != "transactions"
        short_ids = known and not has_long_ids(ledger, champion)
        tokens = Tokens.of_home(service.home)
        self._translator = Translator(source, champion, tokens, self._unframe(source), short_ids)
        if progress.untouched:
            self._translator.check(self._kafka)
        # With a key, the producer picks the card's partition. Data with no cards is one sequence.
        self._partition = -1 if champion.schema.card and source.kind == "transactions" else 0
        self._merge = Merge(source.wait_s)
        self._paused: set[int] = set()
        self._drained_at = self._looked_at = time.monotonic()
        self._open(progress.offsets)

    def run(self) -> None:
        # Batches make many short-lived objects and no cycles, so collect seldom.
        gc.freeze()
        gc.set_threshold(200_000, 20, 20)
        with self._service.watched(self._positions):
            while not self._service.stopping:
                self._read()
                self._write()
                self._steer()
                self._service.beat()

    def _positions(self) -> dict[topics.Place, int]:
        """A restart would not bring a registry back, so waiting for one is no stall."""
        if time.monotonic() < self._waited_at + TIMEOUT_S:
            return {}
        lanes = self._merge.lanes.copy()
        return {(self._topic, n): lanes[n].position for n in lanes.keys() - self._paused}

    def _read(self) -> None:
        asked_at = time.monotonic()
        messages = self._consumer.consume(BATCH_ROWS, GATHER_S)
        if len(messages) < BATCH_ROWS:
            self._drained_at = asked_at
        ends = {}
        if events := list(filter(Message.error, messages)):
            messages = [message for message in messages if message.error() is None]
        for event in events:
            if (error := event.error()) and error.code() != KafkaError._PARTITION_EOF:
                raise_if_lasting(error)
            else:
                ends[event.partition() or 0] = event.offset() or 0
        if messages:
            self._take(messages)
        for number, end in ends.items():
            if end >= (lane := self._merge.lanes[number]).position:
                self._pass(number, np.array([end]))
                lane.position, lane.at_end = end, True

    def _take(self, messages: list[Message]) -> None:
        partitions = np.fromiter(map(Message.partition, messages), np.int64, len(messages))
        offsets = np.fromiter(map(Message.offset, messages), np.int64, len(messages))
        sent_ms = np.array([stamp for _, stamp in map(Message.timestamp, messages)], np.int64)
        values = list(map(Message.value, messages))
        made, faults = self._translator.translate(values, partitions.tolist(), offsets.tolist())
        at, count = made.places, len(made.places)
        rows = Rows(
            offsets[at],
            sent_ms[at] / 1000 if made.time is None else made.time,
            sent_ms[at],
            made.serial,
            np.full(count, time.monotonic()),
            np.fromiter(made.values, object, count),
            np.fromiter(made.keys, object, count),
        )
        for place, reason in faults.items():
            self._merge.lanes[int(partitions[place])].faults[int(offsets[place])] = reason
        for number in np.unique(partitions).tolist():
            lane, own = self._merge.lanes[number], offsets[partitions == number]
            self._pass(number, own)
            lane.add(rows[np.flatnonzero(partitions[at] == number)])
            lane.position, lane.at_end = int(own[-1]) + 1, False

    def _pass(self, number: int, offsets: Ints) -> None:
        """A gap is most often a transaction's marker, but may be what retention has deleted."""
        lane, place = self._merge.lanes[number], (self._topic, number)
        expected = np.concatenate([[lane.position], offsets[:-1] + 1])
        if (offsets < expected).any():
            raise UserError(f"Partition {number} of {self._topic} went back. Start ingest again.")
        if (gaps := offsets > expected).any():
            earliest = topics.offsets(self._kafka, [place], earliest=True)[place]
            lost = gaps & (expected < earliest) & (offsets >= earliest)
            for first in expected[lost].tolist():
                reason = f"Kafka deleted offsets {first} to {earliest - 1} before they were read."
                log.error("Partition %d of %s: %s", number, self._topic, reason)
                lane.faults[first] = reason

    def _write(self) -> None:
        rows, faults = self._merge.release(self._drained_at)
        offsets = {number: lane.next_offset for number, lane in self._merge.lanes.items()}
        dead = [DeadLetter(self._topic, *fault) for fault in faults]
        self._progress.advance(
            offsets, rows.value.tolist(), rows.key.tolist(), self._partition, dead
        )

    def _steer(self) -> None:
        full = self._merge.full()
        if stopping := full - self._paused:
            self._consumer.pause([TopicPartition(self._topic, number) for number in stopping])
        if going := self._paused - full:
            self._consumer.resume([TopicPartition(self._topic, number) for number in going])
        self._paused = full
        if time.monotonic() > self._looked_at + LOOK_EVERY_S:
            self._looked_at = time.monotonic()
            # The consumer gets over an outage by itself, and the watchdog ends one that lasts.
            with suppress(KafkaException):
                topic = self._consumer.list_topics(self._topic, 1).topics[self._topic]
                if added := topic.partitions.keys() - self._merge.lanes.keys():
                    self._open(dict.fromkeys(added, 0))

    def _open(self, offsets: dict[int, int]) -> None:
        self._merge.lanes |= {number: Lane(offset) for number, offset in offsets.items()}
        self._consumer.incremental_assign(
            [TopicPartition(self._topic, *at) for at in offsets.items()]
        )

    def _unframe(self, source: Source) -> Unframe | None:
        if not source.registry:
            return None
        from streams.ingest.registry import Registry

        def pause() -> None:
            self._service.stop.wait(1)
            self._waited_at = time.monotonic()
            self._service.beat()
            if self._service.stopping:
                raise Stopped

        return Registry(source.registry, pause).unframe


def run(service: Service, source: Source) -> None:
    kafka = service.kafka
    if source.topic in topics.layout(kafka.names):
        raise UserError(
            f"{source.topic} is one of our own topics. Name yours, or another --prefix."
        )
    deadline = time.monotonic() + NEW_TOPIC_S
    while source.topic not in topics.partition_counts(kafka):
        if time.monotonic() > deadline:
            raise UserError(
                f"Kafka at {kafka.address} shows no topic {source.topic}. Check its name, and "
                "that this client may read it."
            )
        time.sleep(0.05)
    group = group_name(kafka, source)
    with (
        service.alone(group.removeprefix(f"{kafka.names.prefix}.")),
        closing(kafka.consumer(group)) as consumer,
    ):
        Ingest(service, source, consumer).run()
