"""One input partition: its windows, and the transactions that commit all it does."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import repeat
from typing import Any

import numpy as np
from confluent_kafka import KafkaException, Message, TopicPartition

from models.arrays import Ints, Records
from models.errors import UserError
from models.features import extract
from models.manifest import Manifest
from models.risk import Risk
from models.transactions import Transactions
from models.window_log import PAGE_ROWS
from streams import topics
from streams.internal_messages import pack_entries
from streams.kafka import TIMEOUT_S, Kafka, produce_all
from streams.messages import DeadLetter, encode
from streams.scorer import strays
from streams.scorer.champion import Champion
from streams.scorer.outcomes import decide
from streams.scorer.state import PartitionState, repartitioned
from streams.scorer.warming import Warming
from streams.transaction_codec import Faults, TransactionCodec

log = logging.getLogger(__name__)
TRANSACTION_TIMEOUT_S = 20
"""Kafka aborts a killed scorer's transaction after this long, if no other scorer has fenced it."""
ENDING_S = 0.005
"""How long after a commit Kafka may still be writing its markers."""
WARM_ROWS = 128 * PAGE_ROWS
"""How many of the ledger's rows one transaction writes to the state."""


class Partition:
    """After any failure its windows may be ahead of its last commit. Close it and open another."""

    def __init__(
        self, kafka: Kafka, warming: Warming, number: int, count: int, beat: Callable[[], None]
    ) -> None:
        self._kafka, self._warming, self._number, self._count = kafka, warming, number, count
        self._schema, self._beat = warming.schema, beat
        self._codec = TransactionCodec(self._schema)
        self._committer = ThreadPoolExecutor(1)
        self.commit: Future[None] | None = None
        """The last commit, until `settle` has seen its end."""
        self.commits, self._committed_at = 0, -np.inf
        self.time_s, self.heard_at = -np.inf, time.monotonic()
        """A recent transaction's time, and when it came."""

        # 1. Fence the earlier owner and end its open transaction. Only then is the state final.
        timeouts: dict[str, Any] = dict.fromkeys(
            ("transaction.timeout.ms", "message.timeout.ms", "socket.timeout.ms"),
            TRANSACTION_TIMEOUT_S * 1000,
        )
        self._producer = kafka.producer(kafka.names.scorer_transactional_id(number), **timeouts)
        self._producer.init_transactions(TIMEOUT_S)
        # 2. Read the state, which says where to go on.
        self._state = PartitionState(kafka, self._schema, number, count, beat)
        self._place = (kafka.names.transactions, number)
        offset = self._state.next_offset
        group = kafka.consumer(kafka.names.scorer_group)
        try:
            self._group = group.consumer_group_metadata()
            if offset is None:
                offset = group.committed([TopicPartition(*self._place)], TIMEOUT_S)[0].offset
                if offset > 0:
                    log.warning("Partition %d has no state. The ledger fills its windows.", number)
                    warming.catch_up(number)
        finally:
            group.close()
        self.next_offset = self._within_input(offset)
        self._producer.begin_transaction()

    def process(self, records: list[Message], end: int, champion: Champion, risk: Risk) -> None:
        """Decide on the records from `next_offset` up to `end`, and start to commit."""
        values = list(map(Message.value, records))
        batch, places, faults = self._codec.decode(values, time.time())
        batch = self._drop_strays(batch, places, faults, champion.version.manifest)

        names, windows = self._kafka.names, self._state.windows
        warm = self._warm(batch)
        features, rows = extract(batch, windows, risk)
        decided = decide(champion, batch, features)
        dead = (
            DeadLetter(
                names.transactions, self._number, records[place].offset() or 0, faults[place]
            )
            for place in sorted(faults)
        )

        gained = rows if warm is None else np.concatenate([warm, rows])
        entries = list(pack_entries(decided.entries))
        with self._transaction(end):
            self._send(names.decisions, decided.decisions, self._number)
            self._send(names.alerts, decided.alerts)
            self._send(names.dead_letters, map(encode, dead))
            self._send(names.features, entries, self._number)
            self._state.write(self._producer, gained, end)
        self.next_offset = end
        if len(batch):
            self.time_s, self.heard_at = float(batch.time.min()), time.monotonic()

    def settle(self, *, wait: bool = True) -> None:
        """Raise the failure of the commit under way, if it failed."""
        if self.commit and (wait or self.commit.done()):
            commit, self.commit = self.commit, None
            commit.result()

    def close(self) -> None:
        """Let the last commit end. One that fails is done again by the next owner."""
        self._committer.shutdown()
        with suppress(KafkaException):
            # A transaction left open would hold readers back. Usually there is none.
            self._producer.abort_transaction(1)

    def _within_input(self, offset: int) -> int:
        topic, place = self._kafka.names.transactions, self._place
        earliest = topics.offsets(self._kafka, [place], earliest=True)[place]
        if 0 <= offset < earliest:
            raise UserError(
                f"Kafka deleted offsets {offset:,} to {earliest - 1:,} of {topic} partition "
                f"{self._number} before they were scored. Run `fraudstream recover` to go on from "
                "the oldest that Kafka has, and send those transactions again if you can."
            )
        if offset > (end := topics.offsets(self._kafka, [place])[place]):
            raise UserError(
                f"{topic} partition {self._number} was scored up to offset {offset:,}, but ends at "
                f"{end:,}: it was cut back or made anew. Run `fraudstream recover` to score all "
                "that it holds."
            )
        return max(offset, earliest)

    def _drop_strays(
        self, batch: Transactions, places: Ints, faults: Faults, champion: Manifest
    ) -> Transactions:
        misplaced = strays.misplaced(self._schema, batch, self._number, self._count)
        ahead = batch.time > strays.latest_plausible_s(champion, self._state.reached_s)
        if not (misplaced.any() or ahead.any()):
            return batch
        if ahead.any():
            ahead &= batch.time > strays.latest_plausible_s(champion, self._warming.ledger_end_s())
        if misplaced.any():
            # Producers may have learnt of new partitions before the group has.
            count = topics.partition_count(self._kafka, self._place[0])
            if count > self._count:
                raise repartitioned(self._kafka.names, self._count, count)
        faults |= dict.fromkeys(places[ahead].tolist(), strays.TOO_FAR_AHEAD)
        faults |= dict.fromkeys(places[misplaced].tolist(), strays.misplaced_reason(self._schema))
        return batch[~(misplaced | ahead)]

    def _warm(self, batch: Transactions) -> Records | None:
        """Fill empty windows from the ledger. Returns the rows that the state does not hold yet."""
        window_log = self._state.windows.log
        if window_log.end > window_log.start or not len(batch):
            return None
        rows = self._warming.rows(self._number, self._count, float(batch.time[0]))
        while len(rows) > WARM_ROWS:
            part, rows = rows[:WARM_ROWS], rows[WARM_ROWS:]
            window_log.append(part)
            with self._transaction(self.next_offset):
                self._state.write(self._producer, part, self.next_offset, provisional=True)
            self._beat()
        window_log.append(rows)
        return rows

    def _send(self, topic: str, values: Iterable[bytes], partition: int = -1) -> None:
        produce_all(self._producer, topic, values, partitions=repeat(partition))

    @contextmanager
    def _transaction(self, next_offset: int) -> Iterator[None]:
        """What is produced inside, and the offset, become visible together or not at all."""
        self.settle()
        offsets = [TopicPartition(*self._place, next_offset)]
        # Kafka refuses a transaction until the last one has wholly ended. librdkafka then sends an
        # offset again after 1 ms, but a record only after 20. So the offset tests the way.
        if time.monotonic() < self._committed_at + ENDING_S:
            self._send_offsets(offsets)
            offsets = []
        yield
        self.commit = self._committer.submit(self._finish, offsets)

    def _send_offsets(self, offsets: list[TopicPartition]) -> None:
        self._producer.send_offsets_to_transaction(offsets, self._group, TRANSACTION_TIMEOUT_S)

    def _finish(self, offsets: list[TopicPartition]) -> None:
        if offsets:
            self._send_offsets(offsets)
        self._producer.commit_transaction(TRANSACTION_TIMEOUT_S)
        self.commits, self._committed_at = self.commits + 1, time.monotonic()
        self._state.trim()
        # Kafka hears of it only with its first record, and the next batch is spared the wait.
        self._producer.begin_transaction()
