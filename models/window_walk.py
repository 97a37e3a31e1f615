"""The compiled loops that follow each new row back through its card's earlier ones."""

import numba
import numpy as np
from numpy.typing import NDArray

from models.arrays import Floats, Ints, Matrix, Records
from models.window_blocks import COUNT, PRICED, TOTAL, add_earlier
from models.window_log import KEPT_STEPS

HABIT_ROWS = 256
"""How many of a card's latest transactions tell its habits. Counts and sums have no limit."""
HABIT_NAMES = ("amount_vs_usual", "amount_z_score", "card_peak_vs_usual", "new_merchant")
_LANES = 32
_TINY = 1e-9


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def describe_cards(
    rows: Records,
    blocks: Records,
    base: int,
    first: int,
    oldest: Ints,
    spans: Floats,
    features: Matrix,
    gaps: Matrix,
) -> None:
    """Fill a count, sum and mean for each span, then `HABIT_NAMES`, and the time since the last."""
    longest, middle = spans.max(), 0.0
    for span in spans:
        if 2 * (spans < span).sum() < len(spans):
            middle = max(middle, span)
    chains, lengths = np.empty((_LANES, HABIT_ROWS), np.int64), np.empty(_LANES, np.int64)
    totals, amounts = np.empty((len(spans), 3)), np.empty(HABIT_ROWS, np.float32)
    for i in range(len(oldest)):
        lane = i % _LANES
        if lane == 0:
            _follow(rows, first + i, oldest[i : i + _LANES], chains, lengths)
        here = rows[first + i]
        totals[:] = 0
        gap, peak, known_merchant, priced = np.inf, -np.inf, False, 0
        for k in range(-1, lengths[lane]):
            row = rows[chains[lane, k]] if k >= 0 else here
            age, has_amount = here.time - row.time, not np.isnan(row.amount)
            if not 0 <= age < longest:
                continue
            for s in range(len(spans)):
                if age < spans[s]:
                    totals[s, COUNT] += 1
                    if has_amount:
                        totals[s, PRICED] += 1
                        totals[s, TOTAL] += row.amount
            if k >= 0:
                gap = min(gap, age)
                known_merchant |= row.merchant == here.merchant
                if has_amount:
                    amounts[priced] = row.amount
                    priced += 1
                    if age < middle:
                        peak = max(peak, row.amount)
        if lengths[lane] == HABIT_ROWS:
            add_earlier(rows, blocks, base, chains[lane, -1], oldest[i], here.time, spans, totals)

        for s in range(len(spans)):
            total, count = totals[s, TOTAL], totals[s, PRICED]
            features[i, 3 * s] = totals[s, COUNT]
            features[i, 3 * s + 1] = total
            features[i, 3 * s + 2] = total / count if count else np.nan
        usual, mean, spread = _habits(amounts[:priced])
        features[i, -4] = here.amount / usual if usual > _TINY else np.nan
        features[i, -3] = (here.amount - mean) / spread if spread > _TINY else np.nan
        features[i, -2] = peak / usual if usual > _TINY and peak > -np.inf else np.nan
        features[i, -1] = np.nan if here.merchant == 0 else not known_merchant
        gaps[i] = gap if gap < np.inf else np.nan


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _follow(rows: Records, first: int, oldest: Ints, chains: Ints, lengths: Ints) -> None:
    """List the earlier rows of several cards in step, so that their cache misses overlap."""
    lengths[:] = 0
    for k in range(HABIT_ROWS):
        moved = False
        for lane in range(len(oldest)):
            if lengths[lane] == k:
                row = chains[lane, k - 1] if k else first + lane
                back = rows[row].back
                if 0 < back <= row - oldest[lane]:
                    chains[lane, k], lengths[lane], moved = row - back, k + 1, True
        if not moved:
            return


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _habits(amounts: Matrix) -> tuple[float, float, float]:
    """The median, the mean and the standard deviation."""
    count = len(amounts)
    if count == 0:
        return np.nan, np.nan, np.nan
    total = squares = 0.0
    for k in range(count):
        total += amounts[k]
    mean = total / count
    # Ranking by counting compiles to vector instructions, and beats sorting so few values.
    low, high = -np.inf, np.inf
    lower = upper = -np.inf
    for k in range(count):
        amount = amounts[k]
        squares += (amount - mean) ** 2
        if not low < amount < high:
            continue
        below = np.int32(0)
        for j in range(count):
            below = np.int32(below + (amounts[j] < amount))
        if below > count // 2:
            high = amount
            continue
        upper = max(upper, amount)
        if below <= (count - 1) // 2:
            low = lower = amount
    return (lower + upper) / 2, mean, np.sqrt(squares / count)


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def find_sequences(
    rows: Records, first: int, oldest: Ints, rings: Ints, span: float, sequences: NDArray[np.int32]
) -> Ints:
    """Fill `sequences` with places in a table of steps: a blank, the batch, then earlier steps.

    Returns where the log keeps those earlier steps. With an infinite `span`, time plays no part.
    """
    count = len(oldest)
    earlier, found = np.empty(KEPT_STEPS * count, np.int64), 0
    for i in range(count):
        row, slot = first + i, KEPT_STEPS
        now, turn = rows[row].time, rings[i] % KEPT_STEPS
        sequences[i, slot] = 1 + i
        for k in range(1, KEPT_STEPS + 1):
            if not 0 < rows[row].back <= row - oldest[i]:
                break
            row -= rows[row].back
            if span < np.inf and not 0 <= now - rows[row].time < span:
                continue
            slot -= 1
            if row >= first:
                sequences[i, slot] = 1 + row - first
            else:
                sequences[i, slot] = 1 + count + found
                earlier[found] = rings[i] - k + (KEPT_STEPS if k > turn else 0)
                found += 1
    return earlier[:found]
