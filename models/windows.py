"""Trailing event-time windows over each card, and its last transactions as a sequence.

A transaction at time t sees itself and those of its card's transactions that arrived before it
and whose time lies in (t - span, t]. So a late one counts at its own time, and never changes a
decision already made. Data with no card column is one sequence, in order of arrival.
"""

from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import NDArray

from models.arrays import Floats, Ints, Matrix, Records, Texts
from models.durations import DAY_S, format_duration
from models.schema import Schema
from models.transactions import text_keys
from models.window_log import WindowLog, row_dtype

SEQUENCE_LENGTH = 10
MAX_CARD_ROWS = 10_000
"""How many of a card's latest transactions a window looks at. It bounds the cost of a hot card."""
LATENESS_S = 2 * DAY_S
"""How far behind its partition a transaction may be and still find its windows whole."""


def step_names(schema: Schema) -> tuple[str, ...]:
    """What a sequence holds of each transaction."""
    return (*schema.numeric, *schema.categorical, *(["since_last"] if schema.card else []))


def card_names(schema: Schema) -> tuple[str, ...]:
    if not schema.card:
        return ()
    spans = [format_duration(span) for span in schema.spans_s]
    sums = [f"card_{what}_{span}" for span in spans for what in ("count", "sum", "mean")]
    return (*sums, "amount_vs_usual", "new_merchant")


def keep_s(schema: Schema) -> float | None:
    """How long a row matters to the windows, or None where only the last few do."""
    return max(schema.spans_s) + LATENESS_S if schema.card else None


def window_rows(schema: Schema, card: Texts, merchant: Texts, time: Floats, own: Matrix) -> Records:
    """Transactions as the windows store them. `own` starts with their steps' columns."""
    rows = np.zeros(len(time), row_dtype(len(step_names(schema))))
    rows["time"] = time
    width = min(own.shape[1], rows["step"].shape[1])
    rows["step"][:, :width] = own[:, :width]
    if schema.card:
        rows["card"] = text_keys(card)
        rows["merchant"] = text_keys(merchant)
    return rows


@dataclass(frozen=True)
class Seen:
    """What the windows showed a batch."""

    card_features: Matrix
    steps: Matrix
    sequences: NDArray[np.int32]


class Windows:
    def __init__(self, schema: Schema, start: int = 0) -> None:
        self.schema = schema
        self.log = WindowLog(len(step_names(schema)), keep_s(schema), start)
        self._spans = np.array(schema.spans_s, np.float64)
        self._amount = schema.numeric.index(schema.amount) if schema.amount else -1

    def advance(self, rows: Records, *, fill_gaps: bool = True) -> Seen:
        """Take in a batch. With `fill_gaps`, this writes `since_last` into its rows."""
        log, count = self.log, len(rows)
        oldest = log.append(rows) - log.base
        first = log.end - count - log.base
        features = np.empty((count, len(card_names(self.schema))), np.float32)
        places: NDArray[np.int32]
        if self.schema.card:
            places = np.full((count, SEQUENCE_LENGTH), -1, np.int32)
            gaps = np.empty(count, np.float32)
            columns = (log.rows[name] for name in ("time", "back", "merchant", "step"))
            _walk(*columns, self._amount, self._spans, first, oldest, features, gaps, places)
            if fill_gaps:
                rows["step"][:, -1] = log.rows["step"][first : first + count, -1] = gaps
        else:
            own = np.arange(first, first + count, dtype=np.int32)
            places = np.add.outer(own, np.arange(1 - SEQUENCE_LENGTH, 1, dtype=np.int32))

        # Steps are a blank row, the batch, then the earlier rows that it looks back to.
        earlier = (places >= 0) & (places < first)
        context = log.rows["step"][places[earlier]]
        sequences = np.maximum(places - np.int32(first - 1), 0)
        sequences[earlier] = np.arange(1 + count, 1 + count + len(context))
        blank = np.full((1, context.shape[1]), np.nan, np.float32)
        return Seen(features, np.concatenate([blank, rows["step"], context]), sequences)


@numba.njit(  # type: ignore[untyped-decorator]
    "void(f8[:], u4[:], u4[:], f4[:, :], i8, f8[:], i8, i8[:], f4[:, :], f4[:], i4[:, :])",
    cache=True,
    nogil=True,
)
def _walk(
    time: Floats,
    back: NDArray[np.uint32],
    merchant: NDArray[np.uint32],
    step: Matrix,
    amount_column: int,
    spans: Floats,
    first: int,
    oldest: Ints,
    features: Matrix,
    gaps: Matrix,
    places: NDArray[np.int32],
) -> None:
    """Follow each new row back through its card's earlier ones."""
    longest = np.argmax(spans)
    counts, priced, sums = np.zeros((3, len(spans)))
    for i in range(len(oldest)):
        row = here = first + i
        counts[:] = priced[:] = sums[:] = 0
        gap, known_merchant, slot = np.inf, False, SEQUENCE_LENGTH - 1
        places[i, slot] = here
        for _ in range(MAX_CARD_ROWS - 1):
            if back[row] == 0 or row - back[row] < oldest[i]:
                break
            row -= back[row]
            age = time[here] - time[row]
            if not 0 <= age < spans[longest]:
                continue
            gap = min(gap, age)
            known_merchant |= merchant[row] == merchant[here]
            if slot > 0:
                slot -= 1
                places[i, slot] = row
            amount = step[row, amount_column] if amount_column >= 0 else np.nan
            for s in range(len(spans)):
                if age < spans[s]:
                    counts[s] += 1
                    if not np.isnan(amount):
                        priced[s] += 1
                        sums[s] += amount

        amount = step[here, amount_column] if amount_column >= 0 else np.nan
        usual = sums[longest] / priced[longest] if priced[longest] else np.nan
        for s in range(len(spans)):
            if not np.isnan(amount):
                priced[s] += 1
                sums[s] += amount
            features[i, 3 * s] = counts[s] + 1
            features[i, 3 * s + 1] = sums[s]
            features[i, 3 * s + 2] = sums[s] / priced[s] if priced[s] else np.nan
        features[i, -2] = amount / usual if usual > 1e-9 else np.nan
        features[i, -1] = np.nan if merchant[here] == 0 else not known_merchant
        gaps[i] = gap if gap < np.inf else np.nan
