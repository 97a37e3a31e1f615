"""The records that wait for a scorer's open partitions, and when each partition's turn is.

librdkafka fetches in threads of its own while a batch is scored. Records gather while their
partition's last batch commits, so the size of a batch follows the load with no timer.
"""

import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from itertools import groupby
from threading import Thread
from typing import cast

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from models.schema import Schema
from streams.kafka import Kafka, raise_if_lasting
from streams.scorer.ownership import Ownership
from streams.scorer.partition import PLENTY_RECORDS, Partition

BATCH_RECORDS = 8192
"""The most that wait, over all partitions."""
COMMITS, PROMPT_S = 2, 0.008
"""Small batches wait while so many commits are younger than this. On few cores, commits that
all run at once all end late. An older one waits for the network, and is in nobody's way."""
IDLE_S, COMMITTING_S = 0.01, 0.002
"""How long a call may hold up the event loop, which has only chores to do meanwhile."""
MAX_FETCH_BYTES = 2**23
FETCHING = {
    "auto.offset.reset": "error",
    "check.crcs": True,
    # One fetch is held at a time. So a backlog waits in Kafka, and a trickle costs the broker one
    # fetch for each back-off and not for each record.
    "queued.min.messages": 1,
    "fetch.queue.backoff.ms": 2,
    "fetch.error.backoff.ms": 100,
}


@dataclass
class _Inbox:
    end: int
    """Where reading goes on. It also moves past transaction markers and aborted records."""
    records: list[Message] = field(default_factory=list)
    taken_at: float = 0.0


class Feed:
    def __init__(self, kafka: Kafka, ownership: Ownership, schema: Schema) -> None:
        self._kafka, self._ownership = kafka, ownership
        # A fetch is limited in bytes, and should make about one batch.
        size = BATCH_RECORDS * (100 + 22 * (len(schema.numeric) + len(schema.categorical)))
        limits = ("fetch.max.bytes", "max.partition.fetch.bytes", "message.max.bytes")
        self._settings = FETCHING | dict.fromkeys(limits, min(size, MAX_FETCH_BYTES))
        self._followed: dict[int, Partition] = {}
        self._inboxes: dict[int, _Inbox] = {}
        self._consumer: Consumer | None = None

    def due(self) -> list[int]:
        """The partitions whose turn it is. If there is none, this waits a moment for one."""
        self._follow()
        if self._consumer is None:
            time.sleep(IDLE_S)
            return []
        self._fetch(self._consumer)
        if due := self._due():
            return due
        if self._waiting():
            wait(self._commits(), COMMITTING_S, FIRST_COMPLETED)
        elif (first := self._consumer.poll(IDLE_S)) is not None:
            self._sort([first])
        self._fetch(self._consumer)
        return self._due()

    def take(self, number: int) -> tuple[list[Message], int] | None:
        """A partition's next records, of which there may be none, and the offset after them."""
        self._follow()
        inbox = self._inboxes.get(number)
        if inbox is None or inbox.end <= self._followed[number].next_offset:
            return None
        records, inbox.records, inbox.taken_at = inbox.records, [], time.monotonic()
        return records, inbox.end

    def _due(self) -> list[int]:
        waiting, commits = self._waiting(), self._commits()
        if self._count() >= BATCH_RECORDS:
            return waiting
        if plenty := [n for n in waiting if len(self._inboxes[n].records) >= PLENTY_RECORDS]:
            return plenty
        prompt_from = time.monotonic() - PROMPT_S
        if sum(started > prompt_from for started in commits.values()) >= COMMITS:
            return []
        free = (
            number for number in waiting if self._followed[number].committer.last not in commits
        )
        return sorted(free, key=lambda number: self._inboxes[number].taken_at)[:1]

    def _waiting(self) -> list[int]:
        return [
            n for n, inbox in self._inboxes.items() if inbox.end > self._followed[n].next_offset
        ]

    def _commits(self) -> dict[Future[None], float]:
        """Those under way, and when their turns began."""
        commits = ((self._followed[n].committer.last, inbox) for n, inbox in self._inboxes.items())
        return {commit: inbox.taken_at for commit, inbox in commits if not commit.done()}

    def _count(self) -> int:
        return sum(len(inbox.records) for inbox in self._inboxes.values())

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
            self._consumer = self._kafka.consumer(None, **self._settings)
            self._consumer.assign(
                [TopicPartition(topic, n, i.end) for n, i in self._inboxes.items()]
            )

    def _fetch(self, consumer: Consumer) -> None:
        if (room := BATCH_RECORDS - self._count()) > 0:
            self._sort(consumer.consume(room, 0))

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
