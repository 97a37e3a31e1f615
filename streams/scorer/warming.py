"""Window rows from the ledger, for partitions that have no state yet."""

import math
import time
from dataclasses import dataclass

import numpy as np

from models.arrays import Flags, Ints, Records
from models.durations import DAY_S
from models.windows import SEQUENCE_LENGTH, keep_s, window_rows
from streams.kafka import Kafka
from streams.monitor.unread import complete_ledger
from streams.partitioning import card_partitions
from training.entries import Entries
from training.ledger import Ledger

SLACK_S = 2 * DAY_S
"""Partitions whose first transactions are this close share one read of the ledger."""
HOLD_S = 30.0


@dataclass(frozen=True)
class _Read:
    since_s: float
    until_s: float
    partitions: int
    rows: Records
    owners: Ints
    scored_here: Flags


class Warming:
    def __init__(self, kafka: Kafka, ledger: Ledger, history_end_s: float) -> None:
        self.schema = ledger.schema
        self._kafka, self._ledger, self._history_end_s = kafka, ledger, history_end_s
        self._read: _Read | None = None
        self._used_at = 0.0

    def ledger_end_s(self) -> float:
        clock_s = self._ledger.progress().clock_s
        return max(self._history_end_s, -math.inf if clock_s is None else clock_s)

    def catch_up(self, partition: int) -> None:
        """Make sure of all that a partition scored before it lost its state."""
        complete_ledger(self._kafka, self._ledger, [(self._kafka.names.features, partition)])
        self._read = None

    def rows(self, partition: int, partitions: int, first_s: float) -> Records:
        """What the partition's windows hold before its first transaction.

        All that was scored on this cluster came before it, whatever its time.
        """
        span_s = keep_s(self.schema)
        # A first transaction that is far ahead must not cost the later ones their history.
        since_s = min(first_s, self.ledger_end_s()) - (span_s or math.inf)
        read = self._read
        if not (
            read
            and read.partitions == partitions
            and read.since_s <= since_s <= first_s <= read.until_s
        ):
            read = self._read = self._read_ledger(since_s - SLACK_S, first_s + SLACK_S, partitions)
        self._used_at, times = time.monotonic(), read.rows["time"]
        earlier = (times >= since_s) & ((times < first_s) | read.scored_here)
        rows: Records = read.rows[earlier & (read.owners == partition)]
        return rows if span_s else rows[-SEQUENCE_LENGTH:]

    def release(self) -> None:
        """Give back the memory of a read that no partition has used for a while."""
        if time.monotonic() > self._used_at + HOLD_S:
            self._read = None

    def _read_ledger(self, since_s: float, until_s: float, partitions: int) -> _Read:
        ledger = self._ledger
        here = ledger.progress().cluster == self._kafka.cluster_id
        streamed = ledger.entries(since_s, math.inf if here else until_s)
        found = Entries.merged([ledger.history(since_s, until_s), streamed])
        return _Read(
            since_s,
            until_s,
            partitions,
            window_rows(self.schema, found.card, found.merchant, found.time, found.features),
            card_partitions(found.card, partitions),
            np.logical_and(found.model != "", here),
        )
