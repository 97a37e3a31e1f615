"""A monitor that starts goes through its ledger again, to stand where the last one stood."""

import math
from collections import deque
from collections.abc import Callable

import numpy as np

from streams.monitor.leads import AHEAD_ROWS
from streams.monitor.watch import Watch
from training.ledger import Ledger


def recollect(watch: Watch, ledger: Ledger, until_s: float, beat: Callable[[], None]) -> None:
    verdicts, heard_s = ledger.all_verdicts(), -math.inf
    # Partitions lie in the ledger as they were read, so only many rows together show the clock.
    recent, rows = deque[tuple[float, int]](), 0
    for entries in ledger.all_entries():
        watch.take(entries)
        beat()
        recent.append((float(np.median(entries.time)), len(entries)))
        if (rows := rows + len(entries)) < 2 * AHEAD_ROWS:
            continue
        clock_s = min(until_s, min(recent)[0])
        while rows > 3 * AHEAD_ROWS // 2:
            rows -= recent.popleft()[1]
        while heard_s <= clock_s and (part := next(verdicts, None)) is not None:
            watch.hear(part)
            heard_s = float(part.time[-16:].min())
        watch.advance(clock_s)
    for part in verdicts:
        watch.hear(part)
    watch.advance(until_s)
