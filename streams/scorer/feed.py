"""The records that wait for a scorer's open partitions, and when each partition's turn is.

librdkafka fetches in threads of its own while a batch is scored. Records gather while their
partition's last batch commits, so the size of a batch follows the load with no timer.
"""

import time
from concurrent.futures import FIRST_COMPLETED, wait
from dataclasses import dataclass, field
from itertools import groupby
from threading import Thread
from typing import cast

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from streams.kafka import Kafka, raise_if_lasting
from streams.scorer.ownership import Ownership
from streams.scorer.partition import Partition

BATCH_RECORDS = 8192
IDLE_S = 0.01
"""The longest that a call waits. It holds up the event loop, which has only chores to do then."""
COMMITTING_S = 0.001
FETCHING = {
    "auto.offset.reset": "error",
    "check.crcs": True,
    # A backlog waits in Kafka: these hold about two batches.
    "fetch.max.bytes": 2**20,
    "queued.min.messages": BATCH_RECORDS,
    "queued.max.messages.kbytes": 8192,
    "fetch.queue.backoff.ms": 2,
    "fetch.error.backoff.ms": 100,
}


@dataclass
class _Inbox:
    end: int
    """Where reading goes on. It also moves past transaction markers and aborted records."""
    records: list[Message] = field(default_factory=list)


class Feed:
    def __init__(self, kafka: Kafka, ownership: Ownership) -> None:
        self._kafka, self._ownership = kafka, ownership
        self._followed: dict[int, Partition] = {}
        self._inboxes: dict[int, _Inbox] = {}
        self._consumer: Consumer | None = None

    def due(self) -> list[int]:
        """The partitions whose turn it is. If there is none, this waits a moment for one."""
        self._follow()
        if self._consumer is None:
            time.sleep(IDLE_S)
            return []
        if not (self._fetch(self._consumer) or self._free()):
            if commits := [commit for _, p in self._waiting() if (commit := p.commit)]:
                wait(commits, COMMITTING_S, FIRST_COMPLETED)
            elif (first := self._consumer.poll(IDLE_S)) is not None:
                self._sort([first])
        # Under a backlog, a batch is scored while the one before it commits.
        full = self._fetch(self._consumer)
        return [number for number, _ in self._waiting()] if full else self._free()

    def take(self, number: int) -> tuple[list[Message], int] | None:
        """A partition's next records, of which there may be none, and the offset after them."""
        self._follow()
        inbox = self._inboxes.get(number)
        if inbox is None or inbox.end <= self._followed[number].next_offset:
            return None
        records, inbox.records = inbox.records, []
        return records, inbox.end

    def _waiting(self) -> list[tuple[int, Partition]]:
        followed = self._followed
        return [
            (n, followed[n]) for n, i in self._inboxes.items() if i.end > followed[n].next_offset
        ]

    def _free(self) -> list[int]:
        return [number for number, p in self._waiting() if p.commit is None or p.commit.done()]

    def _follow(self) -> None:
        """A new consumer for each set of partitions, so that no earlier fetch can reach it."""
        if self._followed == self._ownership.open:
            return
        if self._consumer is not None:
            Thread(target=self._consumer.close, daemon=True).start()
        self._followed, self._consumer = dict(self._ownership.open), None
        self._inboxes = {number: _Inbox(p.next_offset) for number, p in self._followed.items()}
        if self._inboxes:
            topic = self._kafka.names.transactions
            self._consumer = self._kafka.consumer(None, **FETCHING)
            self._consumer.assign(
                [TopicPartition(topic, n, i.end) for n, i in self._inboxes.items()]
            )

    def _fetch(self, consumer: Consumer) -> bool:
        """Take in what has been fetched. Returns whether that makes a whole batch."""
        room = BATCH_RECORDS - sum(len(inbox.records) for inbox in self._inboxes.values())
        if room > 0:
            messages = consumer.consume(room, 0)
            self._sort(messages)
            room -= len(messages)
        return room <= 0

    def _sort(self, messages: list[Message]) -> None:
        if not self._inboxes:
            return  # The consumer has failed.
        events = list(filter(Message.error, messages))
        records = [m for m in messages if not m.error()] if events else messages
        for number, run in groupby(records, Message.partition):
            inbox = self._inboxes[cast(int, number)]
            inbox.records += run
            inbox.end = cast(int, inbox.records[-1].offset()) + 1
        for event in events:
            error, number = cast(KafkaError, event.error()), cast(int, event.partition())
            try:
                if error.code() == KafkaError._PARTITION_EOF:
                    inbox = self._inboxes[number]
                    inbox.end = max(inbox.end, cast(int, event.offset()))
                else:
                    raise_if_lasting(error)
            except KafkaException as failure:
                # Records may have been passed over. Opening the partition again says what is wrong.
                for each in [number] if number in self._inboxes else self._inboxes:
                    self._ownership.set_back(each, failure)
                self._inboxes = {}
                return
