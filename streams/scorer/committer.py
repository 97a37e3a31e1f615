"""One input partition's Kafka transactions, made in order by a thread of their own."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import repeat
from typing import Any

from confluent_kafka import KafkaException, Producer, TopicPartition

from streams.kafka import TIMEOUT_S, Kafka, produce_all
from streams.scorer.state import Change, PartitionState
from streams.topics import Place

TRANSACTION_TIMEOUT_S = 20
"""Kafka aborts a killed scorer's transaction after this long, if no other scorer has fenced it."""
ENDING_S = 0.005
"""How long after a commit Kafka may still be writing its markers."""
Outputs = list[tuple[str, int, list[bytes]]]
"""Values, each lot with its topic and partition."""


def fence(kafka: Kafka, number: int) -> Producer:
    """The partition's only producer from now on. The last one's open transaction is ended."""
    timeouts: dict[str, Any] = dict.fromkeys(
        ("transaction.timeout.ms", "message.timeout.ms", "socket.timeout.ms"),
        TRANSACTION_TIMEOUT_S * 1000,
    )
    producer = kafka.producer(kafka.names.scorer_transactional_id(number), **timeouts)
    producer.init_transactions(TIMEOUT_S)
    return producer


class Committer:
    """At most two transactions wait. None is made once one has failed."""

    def __init__(self, producer: Producer, state: PartitionState, place: Place, group: Any) -> None:
        self._producer, self._state, self._place, self._group = producer, state, place, group
        self._thread = ThreadPoolExecutor(1)
        self.last = self._earlier = self._thread.submit(producer.begin_transaction)
        self.commits, self._committed_at = 0, -math.inf

    def add(self, outputs: Callable[[], Outputs], change: Change, next_offset: int) -> None:
        """Output, state and offset become visible together, or not at all."""
        self._earlier.result()
        self._earlier = self.last
        self.last = self._thread.submit(self._commit, self._earlier, outputs, change, next_offset)

    def check(self) -> None:
        """Raise the failure of a transaction, if there was one."""
        if self.last.done():
            self.last.result()

    def close(self) -> None:
        """Let the last commit end. One that fails is done again by the next owner."""
        self._thread.shutdown()
        with suppress(KafkaException):
            # A transaction left open would hold readers back.
            self._producer.abort_transaction(1)

    def _commit(
        self, earlier: Future[None], outputs: Callable[[], Outputs], change: Change, offset: int
    ) -> None:
        earlier.result()
        lots, offsets = outputs(), [TopicPartition(*self._place, offset)]
        # Kafka refuses a transaction until the last one has wholly ended. librdkafka then sends an
        # offset again after 1 ms, but a record only after 20. So the offset tests the way.
        if close_behind := time.monotonic() < self._committed_at + ENDING_S:
            self._producer.send_offsets_to_transaction(offsets, self._group, TRANSACTION_TIMEOUT_S)
        for topic, partition, values in lots:
            produce_all(self._producer, topic, values, partitions=repeat(partition))
        lots.clear()
        self._state.write(self._producer, change)
        if not close_behind:
            self._producer.send_offsets_to_transaction(offsets, self._group, TRANSACTION_TIMEOUT_S)
        self._finish()

    def _finish(self) -> None:
        self._producer.commit_transaction(TRANSACTION_TIMEOUT_S)
        self.commits, self._committed_at = self.commits + 1, time.monotonic()
        self._state.trim()
        # Kafka hears of it only with its first record, and the next batch is spared the wait.
        self._producer.begin_transaction()
