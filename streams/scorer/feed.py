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

BATCH_RECORDS = 16_384
"""The most that wait, over all partitions."""
COMMITS, PROMPT_S = 2, 0.008
"""Small batches wait while so many commits are younger than this. On few cores, commits that
all run at once all end late. An older one waits for the network, and is in nobody's way."""
OVERDUE_S = 0.05
"""How long a small batch waits while other partitions have large ones."""
IDLE_S, COMMITTING_S = 0.01, 0.002
"""How long a call may hold up the event loop, which has only chores to do meanwhile."""
LARGEST_BATCH_BYTES = 2**20 + 12
"""What Kafka takes from a producer at once, by default. A fetch never splits it."""
FETCHING = {
    "auto.offset.reset": "error",
    "check.crcs": True,
    # A backlog waits in Kafka: nothing more is fetched while so many records are held.
    "queued.min.messages": 256,
    "fetch.queue.backoff.ms": 2,
    "fetch.error.backoff.ms": 100,
}


@dataclass
class _Inbox:
    end: int
    """Where reading goes on. It also moves past transaction markers and aborted records."""
    records: list[Message] = field(default_factory=list)
    since: float = 0.0
    """When its first record came."""
    taken_at: float = 0.0


class Feed:
    def __init__(self, kafka: Kafka, ownership: Ownership, schema: Schema) -> None:
        self._kafka, self._ownership = kafka, ownership
        # Fetches are limited in bytes.
        record_bytes = 100 + 22 * (len(schema.numeric) + len(schema.categorical))
        self._batch_bytes = min(BATCH_RECORDS * record_bytes, 2**23)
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
        now, inboxes = time.monotonic(), self._inboxes
        if any(len(inboxes[n].records) >= PLENTY_RECORDS for n in waiting):
            return [
                n
                for n in waiting
                if len(inboxes[n].records) >= PLENTY_RECORDS or inboxes[n].since < now - OVERDUE_S
            ]
        if self._count() >= BATCH_RECORDS:
            return waiting
        if sum(started > now - PROMPT_S for started in commits.values()) >= COMMITS:
            return []
        free = (n for n in waiting if self._followed[n].committer.last not in commits)
        return sorted(free, key=lambda n: inboxes[n].since)[:1]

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
            self._consumer = self._kafka.consumer(None, **FETCHING, **self._fetch_limits())
            self._consumer.assign(
                [TopicPartition(topic, n, i.end) for n, i in self._inboxes.items()]
            )

    def _fetch_limits(self) -> dict[str, int]:
        """Each partition has room in every fetch, or Kafka would serve the first until it ended."""
        count = len(self._inboxes)
        share = max(LARGEST_BATCH_BYTES, self._batch_bytes // count)
        limits = {"max.partition.fetch.bytes": share, "fetch.max.bytes": share * count}
        return {name: min(size, 2**30) for name, size in limits.items()}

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
            if not inbox.records:
                inbox.since = time.monotonic()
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
