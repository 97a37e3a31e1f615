"""Two compact containers of numpy records that have a `key` and a `time`."""

import bisect
import heapq
import math
import secrets
from collections.abc import Sequence
from itertools import count

import numba
import numpy as np
from numpy.typing import NDArray

from models.arrays import Floats, Ints, Records

Keys = NDArray[np.uint64]
Table = NDArray[np.uint32]
ABSENT = -1
SPARE = 0.25
"""The room for new records that an index makes when it is full, as a share of those it keeps."""
_SPREAD = np.uint64(secrets.randbits(64) | 1)
"""It differs by process, so that no choice of ids crowds one part of a table."""


def joined(parts: Sequence[Records]) -> Records:
    """As `np.concatenate`, which copies records a field at a time."""
    whole = np.dtype((np.void, parts[0].itemsize))
    return np.concatenate([part.view(whole) for part in parts]).view(parts[0].dtype)


class KeyIndex:
    """Records by key: an array in order of arrival, and a hash table of places in it.

    A place holds until the next `claim` or `forget`.
    """

    def __init__(self, dtype: np.dtype[np.void]) -> None:
        self.records: Records = np.zeros(1, dtype)
        """It grows in place, so keep no view of it. The last record, at ABSENT, stays zero."""
        self._table: Table = np.zeros(2, np.uint32)
        self._count = 0
        self._forgotten = (0, -math.inf)
        """The records before this place and before this time are gone, but still take room."""

    def find(self, keys: Keys) -> Ints:
        places: Ints = _find(self._table, _SPREAD, self.records, self._forgotten, keys)
        return places

    def claim(self, keys: Keys) -> Ints:
        """The keys' places, with a zero record for each that was absent."""
        if self._count + len(keys) >= len(self.records):
            self._rebuild(len(keys))
        places: Ints
        places, self._count = _claim(
            self._table, _SPREAD, self.records, self._forgotten, keys, self._count
        )
        return places

    def forget(self, before_s: float) -> None:
        if before_s < self._forgotten[1]:
            self._rebuild(0)
        self._forgotten = (self._count, float(before_s))

    def _rebuild(self, room: int) -> None:
        self._count = _compact(self.records, self._count, self._forgotten)
        self._forgotten = (0, -math.inf)
        size = int(self._count * (1 + SPARE)) + room + 1
        if not size <= len(self.records) < size * (1 + SPARE):
            self.records.resize(size, refcheck=False)
            self._table.resize(2 * size, refcheck=False)
        self.records[self._count :].view(np.uint8).fill(0)
        self._table.fill(0)
        _enter(self._table, _SPREAD, self.records, self._count)


@numba.njit(cache=True, nogil=True, inline="always")  # type: ignore[untyped-decorator]
def _first_cell(table: Table, spread: np.uint64, key: np.uint64) -> np.int64:
    half = np.uint64(32)
    return np.int64((key * spread >> half) * np.uint64(len(table)) >> half)


@numba.njit(cache=True, nogil=True, inline="always")  # type: ignore[untyped-decorator]
def _cell(table: Table, spread: np.uint64, records: Records, key: np.uint64) -> int:
    """The key's cell, or the empty one where it belongs. A cell holds a place plus one."""
    cell: int = _first_cell(table, spread, key)
    while table[cell] and records[np.int64(table[cell]) - 1].key != key:
        cell = cell + 1 if cell + 1 < len(table) else 0
    return cell


@numba.njit(cache=True, nogil=True, inline="always")  # type: ignore[untyped-decorator]
def _is_gone(records: Records, place: int, forgotten: tuple[int, float]) -> bool:
    return place < forgotten[0] and records[place].time < forgotten[1]


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _find(
    table: Table, spread: np.uint64, records: Records, forgotten: tuple[int, float], keys: Keys
) -> Ints:
    places = np.empty(len(keys), np.int64)
    for i in range(len(keys)):
        place = np.int64(table[_cell(table, spread, records, keys[i])]) - 1
        places[i] = ABSENT if _is_gone(records, place, forgotten) else place
    return places


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _claim(
    table: Table,
    spread: np.uint64,
    records: Records,
    forgotten: tuple[int, float],
    keys: Keys,
    used: int,
) -> tuple[Ints, int]:
    places = np.empty(len(keys), np.int64)
    for i in range(len(keys)):
        cell = _cell(table, spread, records, keys[i])
        if not table[cell] or _is_gone(records, np.int64(table[cell]) - 1, forgotten):
            records[used].key = keys[i]
            used += 1
            table[cell] = used
        places[i] = np.int64(table[cell]) - 1
    return places, used


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _compact(records: Records, used: int, forgotten: tuple[int, float]) -> int:
    kept = 0
    for place in range(used):
        if not _is_gone(records, place, forgotten):
            records[kept] = records[place]
            kept += 1
    return kept


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _enter(table: Table, spread: np.uint64, records: Records, used: int) -> None:
    for place in range(used):
        cell = _first_cell(table, spread, records[place].key)
        while table[cell]:
            cell = cell + 1 if cell + 1 < len(table) else 0
        table[cell] = place + 1


class TimeQueue:
    """Records that come out by `time`, then by `key`, then in order of arrival.

    So their order does not depend on which partition came first.
    """

    def __init__(self, dtype: np.dtype[np.void]) -> None:
        self._none = np.empty(0, dtype)
        self._chunks: list[tuple[float, int, Records]] = []
        self._arrivals = count()
        self._count = 0

    def __len__(self) -> int:
        return self._count

    @property
    def first_s(self) -> float:
        return self._chunks[0][0] if self._chunks else math.inf

    def push(self, records: Records) -> None:
        """The queue keeps `records`, so do not change them."""
        if len(records):
            times = records["time"]
            if (times[1:] < times[:-1]).any():
                records = records.take(np.argsort(times, kind="stable"))
            heapq.heappush(self._chunks, (float(records["time"][0]), next(self._arrivals), records))
            self._count += len(records)

    def pop(self, before_s: float) -> Records:
        parts = []
        while self.first_s < before_s:
            _, arrival, chunk = heapq.heappop(self._chunks)
            cut = bisect.bisect_left(chunk["time"], before_s)
            parts.append((arrival, chunk[:cut]))
            if len(rest := chunk[cut:]):
                # A few stray times must not keep all of their chunk in memory.
                if 2 * rest.nbytes < getattr(rest.base, "nbytes", 0):
                    rest = joined([rest])
                heapq.heappush(self._chunks, (float(rest["time"][0]), arrival, rest))
        if not parts:
            return self._none
        due = joined([part for _, part in sorted(parts)])
        self._count -= len(due)
        times, keys = due["time"].copy(), due["key"].copy()
        order: Ints = _ties_by_key(np.argsort(times, kind="stable"), times, keys)
        return due.take(order)


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _ties_by_key(order: Ints, times: Floats, keys: Keys) -> Ints:
    """Shell's sort of each run of equal times. Most runs are short."""
    start = 0
    for end in range(1, len(order) + 1):
        if end < len(order) and times[order[end]] == times[order[start]]:
            continue
        gap = end - start
        while gap > 1:
            gap = 1 if gap < 12 else gap * 5 // 11 | 1
            for i in range(start + gap, end):
                row, to = order[i], i
                while to - gap >= start and (keys[order[to - gap]], order[to - gap]) > (
                    keys[row],
                    row,
                ):
                    order[to] = order[to - gap]
                    to -= gap
                order[to] = row
        start = end
    return order
