"""Two compact containers of numpy records: by key, and by time."""

import bisect
import heapq
import math
from itertools import count

import numpy as np
from numpy.typing import NDArray

from models.arrays import Flags, Records

Keys = NDArray[np.uint64]


class KeyIndex:
    """Records with a `time`, in sorted runs of shrinking size. Each key is in one run."""

    def __init__(self, dtype: np.dtype[np.void]) -> None:
        self._dtype = dtype
        self._runs: list[tuple[Keys, Records]] = []

    def get(self, keys: Keys) -> tuple[Records, Flags]:
        """The keys' records, and which were found. The others are zero."""
        records, found = np.zeros(len(keys), self._dtype), np.zeros(len(keys), bool)
        for own, run in self._runs:
            places = np.minimum(np.searchsorted(own, keys), len(own) - 1)
            hit = own[places] == keys
            records[hit] = run[places[hit]]
            found |= hit
        return records, found

    def put(self, keys: Keys, records: Records) -> None:
        """Add or replace records. The keys are sorted and distinct."""
        for own, run in self._runs:
            places = np.minimum(np.searchsorted(own, keys), len(own) - 1)
            if (hit := own[places] == keys).any():
                run[places[hit]] = records[hit]
                keys, records = keys[~hit], records[~hit]
        if not len(keys):
            return
        while self._runs and len(self._runs[-1][0]) <= 2 * len(keys):
            own, run = self._runs.pop()
            places = np.searchsorted(own, keys)
            keys, records = np.insert(own, places, keys), np.insert(run, places, records)
        self._runs.append((keys, records))

    def forget(self, before_s: float) -> None:
        runs = ((own, run, run["time"] >= before_s) for own, run in self._runs)
        self._runs = [(own[live], run[live]) for own, run, live in runs if live.any()]


class TimeQueue:
    """Records that come out in order of their `time`, and of arrival where that ties."""

    def __init__(self, dtype: np.dtype[np.void]) -> None:
        self._dtype = dtype
        self._chunks: list[tuple[float, int, Records]] = []
        self._arrivals = count()

    @property
    def first_s(self) -> float:
        return self._chunks[0][0] if self._chunks else math.inf

    def push(self, records: Records) -> None:
        if len(records):
            chunk = records[np.argsort(records["time"], kind="stable")]
            heapq.heappush(self._chunks, (float(chunk["time"][0]), next(self._arrivals), chunk))

    def pop(self, before_s: float) -> Records:
        parts = []
        while self.first_s < before_s:
            _, arrival, chunk = heapq.heappop(self._chunks)
            cut = bisect.bisect_left(chunk["time"], before_s)
            parts.append((arrival, chunk[:cut]))
            if cut < len(chunk):
                heapq.heappush(self._chunks, (float(chunk["time"][cut]), arrival, chunk[cut:]))
        due = np.concatenate([np.empty(0, self._dtype), *(part for _, part in sorted(parts))])
        return due[np.argsort(due["time"], kind="stable")]
