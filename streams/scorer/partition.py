"""One input partition: its windows, and the transactions that commit all it does."""

import time
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import repeat
from operator import attrgetter

import numpy as np
from confluent_kafka import KafkaException, TopicPartition

from models.arrays import Flags, Ints, Records, Texts
from models.errors import UserError
from models.features import extract
from models.risk import Risk
from models.transactions import Transactions
from streams import topics
from streams.internal_messages import pack_entries
from streams.kafka import TIMEOUT_S, Kafka, produce_all
from streams.messages import DeadLetter, encode
from streams.partitioning import card_partitions
from streams.scorer.batching import Chunk
from streams.scorer.champion import Champion
from streams.scorer.outcomes import decide
from streams.scorer.state import PartitionState
from streams.transaction_codec import Faults, TransactionCodec
from training.ledger import Ledger
from training.warm_start import earlier_rows

COMMIT_TIMEOUT_S = 60.0


class Partition:
    def __init__(self, kafka: Kafka, ledger: Ledger, number: int, count: int) -> None:
        self._kafka, self._ledger, self._number, self._count = kafka, ledger, number, count
        self._codec = TransactionCodec(ledger.schema)
        self._committer = ThreadPoolExecutor(1)
        self._commit: Future[None] | None = None
        self.time_s = -np.inf
        """A recent transaction's time."""

        # 1. Fence the earlier owner and end its open transaction. Only then is the state final.
        self._producer = kafka.producer(kafka.names.scorer_transactional_id(number))
        self._producer.init_transactions(TIMEOUT_S)
        # 2. Read the state, which says where to go on.
        self._state = PartitionState(kafka, ledger.schema, number, count)
        group = kafka.consumer(kafka.names.scorer_group)
        self._group = group.consumer_group_metadata()
        place = (kafka.names.transactions, number)
        offset = self._state.next_offset
        if offset is None:
            offset = group.committed([TopicPartition(*place)], TIMEOUT_S)[0].offset
        group.close()
        earliest = topics.offsets(kafka, [place], earliest=True)[place]
        if 0 <= offset < earliest:
            raise UserError(
                f"Kafka deleted offsets {offset:,} to {earliest - 1:,} of {place[0]} partition "
                f"{number} before they were scored. Send those transactions again if you can, and "
                "run `fraudstream recover` to go on from the oldest that Kafka has."
            )
        self.next_offset = max(offset, earliest)

    def process(self, chunk: Chunk, champion: Champion, risk: Risk) -> None:
        """Decide on the records from `next_offset` on, and start to commit."""
        records = chunk.records
        if chunk.start < self.next_offset:
            records = [record for record in records if record.offset >= self.next_offset]
        values = list(map(attrgetter("value"), records))
        batch, places, faults = self._codec.decode(values, time.time())
        batch = self._drop_strays(batch, places, faults)

        names, windows = self._kafka.names, self._state.windows
        warm = self._warm(batch)
        features, rows = extract(batch, windows, risk)
        decided = decide(champion, batch, features)
        dead = (
            DeadLetter(names.transactions, self._number, records[place].offset, faults[place])
            for place in sorted(faults)
        )

        # The previous batch committed while this one was scored.
        self.settle()
        self._producer.begin_transaction()
        self._send(names.decisions, decided.decisions, self._number)
        self._send(names.alerts, decided.alerts)
        self._send(names.dead_letters, map(encode, dead))
        self._send(names.features, pack_entries(decided.entries), self._number)
        gained = rows if warm is None else np.concatenate([warm, rows])
        self._state.write(self._producer, gained, chunk.end)
        self._commit = self._committer.submit(self._finish, chunk.end)
        self.next_offset = chunk.end
        if len(batch):
            self.time_s = float(batch.time.min())

    def settle(self, *, wait: bool = True) -> None:
        """Raise the failure of the commit under way, if it failed."""
        if self._commit and (wait or self._commit.done()):
            self._commit.result()
            self._commit = None

    def close(self) -> None:
        try:
            self.settle()
        finally:
            self._committer.shutdown()

    def _drop_strays(self, batch: Transactions, places: Ints, faults: Faults) -> Transactions:
        schema = self._ledger.schema
        if schema.card:
            owned = self._owns(batch.card) | (batch.card == "")
            reason = (
                f"The record is not on its card's partition. Use `{schema.card}` as the key, with "
                "Java's partitioner (in librdkafka, partitioner=murmur2_random)."
            )
        else:
            owned = np.full(len(batch), self._number == 0)
            reason = "Data with no card column is one sequence. Send it to partition 0."
        if owned.all():
            return batch
        faults |= dict.fromkeys(places[~owned].tolist(), reason)
        return batch[owned]

    def _owns(self, cards: Texts) -> Flags:
        return np.equal(card_partitions(cards, self._count), self._number)

    def _warm(self, batch: Transactions) -> Records | None:
        windows = self._state.windows
        if windows.log.end or not len(batch):
            return None
        rows = earlier_rows(self._ledger, batch.time[0], self._owns)
        windows.log.append(rows)
        return rows

    def _send(self, topic: str, values: Iterable[bytes], partition: int = -1) -> None:
        produce_all(self._producer, topic, values, partitions=repeat(partition))

    def _finish(self, next_offset: int) -> None:
        """Output, state and offset become visible together, or not at all."""
        offsets = [TopicPartition(self._kafka.names.transactions, self._number, next_offset)]
        try:
            self._producer.send_offsets_to_transaction(offsets, self._group, COMMIT_TIMEOUT_S)
            self._producer.commit_transaction(COMMIT_TIMEOUT_S)
        except KafkaException as error:
            raise UserError(
                f"Partition {self._number} could not commit: {error.args[0].str()}. Nothing is "
                "lost: the scorer that owns it next goes on from the last commit."
            ) from None
        self._state.trim()
