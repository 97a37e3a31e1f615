"""The monitor's event time: the least over the partitions that are not idle."""

import math

import numpy as np

from models.arrays import Floats
from models.durations import DAY_S

IDLE_S = 2.0
RECENT_ROWS = 16


class Clock:
    def __init__(self, partitions: int, start_s: float, history_end_s: float = math.inf) -> None:
        self.now_s, self._history_end_s = start_s, history_end_s
        self._recent: list[Floats] = [np.empty(0)] * partitions
        self._times = [start_s] * partitions
        self._heard_at = [-math.inf] * partitions

    def see(self, partition: int, times: Floats, wall_s: float) -> float:
        """Returns the partition's time."""
        if max(self._heard_at) < wall_s - IDLE_S:
            # After a lull, the other partitions get time to speak before they count as idle.
            self._heard_at = [wall_s] * len(self._heard_at)
        self._heard_at[partition] = wall_s
        recent = self._recent[partition] = np.append(self._recent[partition], times)[-RECENT_ROWS:]
        # A stray time, far ahead of its neighbours, does not count.
        # What is known so far has a vote too, since a partition's first time has no neighbours.
        known_s = max(self._times)
        votes = np.append(recent, known_s if known_s > -math.inf else self._history_end_s)
        middle_s = np.sort(votes)[(len(votes) - 1) // 2]
        if len(sound := recent[recent <= middle_s + DAY_S]):
            self._times[partition] = float(sound.max())
        return self._times[partition]

    def tick(self, wall_s: float, behind: set[int]) -> float:
        """`behind` are the partitions with unread records, which are never idle."""
        active = [
            time_s
            for partition, time_s in enumerate(self._times)
            if partition in behind or self._heard_at[partition] >= wall_s - IDLE_S
        ]
        if active:
            self.now_s = min(active)
        elif max(self._heard_at) > -math.inf:
            # Nothing more is coming, so the last transaction's own time is complete too.
            self.now_s = math.nextafter(max(self._times), math.inf)
        return self.now_s
