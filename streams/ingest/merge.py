"""Merges a source's partitions by time, since each may hold some of any card's transactions.

A row goes once no partition can still bring an earlier one. A partition with unread records shows
that by its latest times. One that was read to its end cannot, so rows wait for it, for a while.
What goes is always the front of each partition, so that an offset says what has gone.
"""

import math
from dataclasses import dataclass, field, replace
from statistics import median_low
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.arrays import Floats, Ints
from models.transactions import Columns
from streams.transaction_codec import Faults

HELD_ROWS = 200_000
LEAST_HELD_ROWS = 10_000
RECENT_ROWS = 5


@dataclass(frozen=True)
class Rows(Columns):
    offset: Ints
    time: Floats
    sent_ms: Ints
    """Kafka's timestamp, which orders rows of the same time."""
    serial: Floats
    """The id, if it is a number. It orders what is still tied, between partitions only."""
    arrived_s: Floats
    value: NDArray[Any]
    key: NDArray[Any]


def _no_rows() -> Rows:
    ints, floats, objects = np.empty(0, np.int64), np.empty(0), np.empty(0, object)
    return Rows(ints, floats, ints, floats, floats, objects, objects)


@dataclass
class Lane:
    """What has been read of one partition and has not gone yet."""

    position: int
    """The offset to read next."""
    at_end: bool = False
    rows: Rows = field(default_factory=_no_rows)
    faults: Faults = field(default_factory=dict)
    """By offset."""
    recent: list[float] = field(default_factory=list)

    @property
    def next_offset(self) -> int:
        """Everything before it has gone."""
        return int(self.rows.offset[0]) if len(self.rows) else self.position

    def add(self, rows: Rows) -> None:
        self.rows = Rows.concat([self.rows, rows])
        self.recent = [*self.recent, *rows.time[-RECENT_ROWS:].tolist()][-RECENT_ROWS:]


class Merge:
    def __init__(self, wait_s: float) -> None:
        self.lanes: dict[int, Lane] = {}
        self._wait_s = wait_s

    def full(self) -> set[int]:
        """The partitions that should not be read for now."""
        most = max(LEAST_HELD_ROWS, HELD_ROWS // len(self.lanes))
        return {number for number, lane in self.lanes.items() if len(lane.rows) >= most}

    def release(self, drained_s: float) -> tuple[Rows, list[tuple[int, int, str]]]:
        """The rows that may go, in time order, and each passed fault's partition and offset.

        `drained_s` is the last moment at which nothing that had been fetched was still unread.
        """
        until_s, parts, faults = self._until(drained_s), [], []
        for number, lane in self.lanes.items():
            # Counted and not searched for, so that a stray time holds nothing up.
            count = np.count_nonzero(lane.rows.time <= until_s)
            parts.append(_keeping_ties(lane.rows[:count]))
            lane.rows = lane.rows[count:]
            passed = sorted(offset for offset in lane.faults if offset < lane.next_offset)
            faults += [(number, offset, lane.faults.pop(offset)) for offset in passed]
        rows = Rows.concat(parts)
        return rows[np.lexsort((rows.serial, rows.sent_ms, rows.time))], faults

    def _until(self, drained_s: float) -> float:
        if len(self.lanes) == 1:
            return math.inf
        full, reached, unread, waited = self.full(), [], [math.inf], [-math.inf]
        for number, lane in self.lanes.items():
            reached_s = median_low(lane.recent) if lane.recent else -math.inf
            if number in full:  # It is read no further, so it must not wait for itself.
                reached_s = max(reached_s, float(np.median(lane.rows.time)))
            reached.append(reached_s)
            if not lane.at_end:
                unread.append(reached_s)
            ripe = lane.rows.time[lane.rows.arrived_s <= drained_s - self._wait_s]
            waited.append(float(ripe.max(initial=-math.inf)))
        return min(min(unread), max(min(reached), *waited))


def _keeping_ties(rows: Rows) -> Rows:
    """One partition's rows, with serials raised so that none falls within a run of ties."""
    if (rows.serial[1:] >= rows.serial[:-1]).all():
        return rows
    distinct, ranks = np.unique(rows.serial, return_inverse=True)
    untied = (np.diff(rows.time) != 0) | (np.diff(rows.sent_ms) != 0)
    floors = np.cumsum(np.append(False, untied)) * len(distinct)
    return replace(rows, serial=distinct[np.maximum.accumulate(floors + ranks) - floors])
