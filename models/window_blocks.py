"""Totals over stretches of a card's rows, which keep a hot card's windows exact and cheap.

One row in every `GROUP_ROWS` of the log is an anchor, with a pseudo-random rank. Its block covers
its card's rows back to the previous anchor of a higher rank. As in a skip list, a walk over n rows
then takes about log(n) jumps, and falls back to single rows at a window's edges.
"""

import numba
import numpy as np

from models.arrays import Floats, Records

GROUP_ROWS = 32
BLOCK_DTYPE = np.dtype(
    [
        ("earliest", "f8"),
        ("latest", "f8"),
        ("total", "f8"),
        ("size", "u4"),
        ("priced", "u4"),  # rows that have an amount
        ("reach", "u4"),  # the distance back to the first row covered
    ]
)
COUNT, PRICED, TOTAL = range(3)


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _rank(number: int) -> int:
    """An anchor's rank, or -1. It goes by the row's number alone, so a restart keeps it."""
    mixed = np.uint64(number // GROUP_ROWS) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    rank = int(np.int64(mixed >> np.uint64(32)))
    return rank if rank % GROUP_ROWS == number % GROUP_ROWS else -1


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def build_blocks(rows: Records, blocks: Records, base: int, first: int, end: int) -> None:
    """Fill the blocks of the anchors in `rows[first:end]`. `rows[0]` is row number `base`."""
    for anchor in range(first, end):
        rank = _rank(base + anchor)
        if rank < 0:
            continue
        block, row = blocks[anchor // GROUP_ROWS], anchor
        block.earliest, block.latest = np.inf, -np.inf
        block.total = block.size = block.priced = 0
        while True:
            inner = blocks[row // GROUP_ROWS]
            if row != anchor and _rank(base + row) >= 0 and inner.reach <= row:
                earliest, latest, total = inner.earliest, inner.latest, inner.total
                block.size += inner.size
                block.priced += inner.priced
                row -= inner.reach
            else:
                earliest = latest = rows[row].time
                priced = not np.isnan(rows[row].amount)
                total = rows[row].amount if priced else 0.0
                block.size += 1
                block.priced += priced
            block.earliest, block.latest = min(block.earliest, earliest), max(block.latest, latest)
            block.total += total
            back = rows[row].back
            if not 0 < back <= row or _rank(base + row - back) > rank:
                break
            row -= back
        block.reach = anchor - row


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def add_earlier(
    rows: Records,
    blocks: Records,
    base: int,
    row: int,
    oldest: int,
    now: float,
    spans: Floats,
    totals: Floats,
) -> None:
    """Add to each span's totals the card's rows before `row`, as far back as `oldest`."""
    while 0 < rows[row].back <= row - oldest:
        row -= rows[row].back
        block = blocks[row // GROUP_ROWS]
        whole = _rank(base + row) >= 0 and block.reach <= row - oldest
        if whole:
            young, age = now - block.latest, now - block.earliest
            whole = (young < 0) == (age < 0)
            for s in range(len(spans)):
                whole &= (young < spans[s]) == (age < spans[s])
        if whole:
            count, priced, total = int(block.size), int(block.priced), block.total
            row -= block.reach
        else:
            age, count, priced = now - rows[row].time, 1, int(not np.isnan(rows[row].amount))
            total = rows[row].amount if priced else 0.0
        for s in range(len(spans)):
            if 0 <= age < spans[s]:
                totals[s, COUNT] += count
                totals[s, PRICED] += priced
                totals[s, TOTAL] += total
