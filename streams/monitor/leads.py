"""Partitions that are far ahead of the clock. Their rows wait in Kafka, and not in memory."""

from collections import deque

AHEAD_ROWS = 64_000
"""Over all partitions."""


class Leads:
    def __init__(self, partitions: int) -> None:
        self._share = AHEAD_ROWS // partitions
        self._stopped: set[int] = set()
        self._reads: list[deque[tuple[float, int]]] = [deque() for _ in range(partitions)]
        self._rows = [0] * partitions

    def see(self, partition: int, time_s: float, rows: int) -> None:
        """`time_s` is the partition's time on the clock, after these rows."""
        reads = self._reads[partition]
        self._rows[partition] += rows
        # A time that stands or goes back takes the earlier reads with it.
        while reads and reads[-1][0] >= time_s:
            rows += reads.pop()[1]
        reads.append((time_s, rows))

    def too_long(self, clock_s: float) -> set[int]:
        """The partitions not to read for now. One that holds the clock back is never among them."""
        for partition, reads in enumerate(self._reads):
            while reads and reads[0][0] <= clock_s:
                self._rows[partition] -= reads.popleft()[1]
        # Stopping a partition drops what was fetched of it, so none is stopped for a little.
        long = {partition for partition, rows in enumerate(self._rows) if rows > self._share}
        self._stopped = long if sum(self._rows) > AHEAD_ROWS else long & self._stopped
        return self._stopped
