"""One input partition: its windows, and the way from its records to their outcomes."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Semaphore

import numpy as np
from confluent_kafka import Message, TopicPartition

from models.arrays import Ints, Records
from models.errors import UserError
from models.features import extract
from models.manifest import Manifest
from models.risk import Risk
from models.transactions import Transactions
from models.window_log import PAGE_ROWS
from streams import topics
from streams.internal_messages import pack_entries
from streams.kafka import TIMEOUT_S, Kafka
from streams.messages import DeadLetter, encode
from streams.scorer import strays
from streams.scorer.champion import Champion
from streams.scorer.committer import Committer, Outputs, fence
from streams.scorer.outcomes import decide
from streams.scorer.state import PartitionState, repartitioned
from streams.scorer.warming import Warming
from streams.transaction_codec import Faults, TransactionCodec

log = logging.getLogger(__name__)
PLENTY_RECORDS = 1024
"""A batch of so many is scored in a thread, whose kernels run while the next batch is decoded."""
_SCORING_THREAD = ThreadPoolExecutor(1)
_SCORING = Semaphore()
"""One batch is scored at a time: rules are not made for two threads."""
WARM_ROWS = 128 * PAGE_ROWS
"""How many of the ledger's rows one transaction writes to the state."""


class Partition:
    """After any failure its windows may be ahead of its last commit. Open another."""

    def __init__(
        self, kafka: Kafka, warming: Warming, number: int, count: int, beat: Callable[[], None]
    ) -> None:
        self._kafka, self._warming, self._number, self._count = kafka, warming, number, count
        self._schema, self._beat = warming.schema, beat
        self._codec = TransactionCodec(self._schema)
        self.time_s, self.heard_at = -np.inf, time.monotonic()
        """A recent transaction's time, and when it came."""

        # 1. Fence the earlier owner and end its open transaction. Only then is the state final.
        producer = fence(kafka, number)
        # 2. Read the state, which says where to go on.
        self._state = PartitionState(kafka, self._schema, number, count, beat)
        self._place = (kafka.names.transactions, number)
        offset = self._state.next_offset
        group = kafka.consumer(kafka.names.scorer_group)
        try:
            metadata = group.consumer_group_metadata()
            if offset is None:
                offset = group.committed([TopicPartition(*self._place)], TIMEOUT_S)[0].offset
                if offset > 0:
                    log.warning("Partition %d has no state. The ledger fills its windows.", number)
                    warming.catch_up(number)
        finally:
            group.close()
        self.next_offset = self._within_input(offset)
        self.committer = Committer(producer, self._state, self._place, metadata)

    def process(self, records: list[Message], end: int, champion: Champion, risk: Risk) -> None:
        """Decide on the records from `next_offset` up to `end`, and start to commit."""
        values = list(map(Message.value, records))
        batch, places, faults = self._codec.decode(values, time.time())
        batch = self._drop_strays(batch, places, faults, champion.version.manifest)

        names, number = self._kafka.names, self._number
        dead = [
            encode(DeadLetter(names.transactions, number, records[place].offset() or 0, reason))
            for place, reason in sorted(faults.items())
        ]
        warm = self._warm(batch, champion.version.manifest)
        features, rows = extract(batch, self._state.windows, risk)
        change = self._state.change(rows if warm is None else np.concatenate([warm, rows]), end)

        def outputs() -> Outputs:
            decided = decide(champion, batch, features)
            return [
                (names.decisions, number, decided.decisions),
                (names.alerts, -1, decided.alerts),
                (names.dead_letters, -1, dead),
                (names.features, number, list(pack_entries(decided.entries))),
            ]

        if len(batch) < PLENTY_RECORDS and self.committer.last.done():
            with _SCORING:
                made = outputs()
            self.committer.add(lambda: made, change, end)
        else:
            _SCORING.acquire()
            scored = _SCORING_THREAD.submit(outputs)
            scored.add_done_callback(lambda _: _SCORING.release())
            self.committer.add(scored.result, change, end)
        self.next_offset = end
        if len(batch):
            self.time_s, self.heard_at = float(batch.time.min()), time.monotonic()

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
                f"{end:,}: it was cut back or made anew. Run `fraudstream recover`."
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

    def _warm(self, batch: Transactions, champion: Manifest) -> Records | None:
        """Fill empty windows from the ledger. Returns the rows that the state does not hold yet."""
        window_log = self._state.windows.log
        if window_log.end > window_log.start or not len(batch):
            return None
        rows = self._warming.rows(
            self._number, self._count, strays.first_plausible_s(champion, batch)
        )
        while len(rows) > WARM_ROWS:
            part, rows = rows[:WARM_ROWS], rows[WARM_ROWS:]
            window_log.append(part)
            change = self._state.change(part, self.next_offset, provisional=True)
            self.committer.add(list, change, self.next_offset)
            self._beat()
        window_log.append(rows)
        return rows
