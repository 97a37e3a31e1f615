"""Trailing event-time windows over each card, and its last transactions as a sequence.

A transaction at time t sees itself and those of its card's transactions that arrived before it
and whose time lies in (t - span, t]. So a late one counts at its own time, and never changes a
decision already made. Data with no card column is one sequence, in order of arrival.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from models.arrays import Floats, Matrix, Records, Texts
from models.durations import DAY_S, format_duration
from models.schema import Schema
from models.transactions import text_keys
from models.window_log import KEPT_STEPS, WindowLog, row_dtype
from models.window_walk import HABIT_NAMES, describe_cards, find_sequences

SEQUENCE_LENGTH = KEPT_STEPS + 1
LATENESS_S = 2 * DAY_S
"""How far behind its partition a transaction may be and still find its windows whole."""
_LARGEST = np.finfo(np.float32).max


def step_names(schema: Schema) -> tuple[str, ...]:
    """What a sequence holds of each transaction."""
    return (*schema.numeric, *schema.categorical, *(["since_last"] if schema.card else []))


def card_names(schema: Schema) -> tuple[str, ...]:
    if not schema.card:
        return ()
    spans = [format_duration(span) for span in schema.spans_s]
    sums = [f"card_{what}_{span}" for span in spans for what in ("count", "sum", "mean")]
    return (*sums, *HABIT_NAMES)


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
        amount = schema.numeric.index(schema.amount) if schema.amount else None
        self.log = WindowLog(len(step_names(schema)), keep_s(schema), start, amount)
        self._spans = np.array(schema.spans_s, np.float64)
        self._sequence_s = float(max(schema.spans_s)) if schema.card else np.inf
        self._width = len(card_names(schema))

    def advance(self, rows: Records, *, describe: bool = True) -> Seen:
        """Take in a batch. `describe` adds card features, and `since_last` in its rows."""
        log, count = self.log, len(rows)
        linked = log.link(rows)
        first, oldest = linked.first, linked.oldest
        features = np.empty((count, self._width * describe), np.float32)
        if self.schema.card and describe:
            gaps = np.empty(count, np.float32)
            describe_cards(
                log.rows, log.blocks, log.base, first, oldest, self._spans, features, gaps
            )
            # A sum or ratio of huge amounts may overflow, and models refuse infinity.
            features.clip(-_LARGEST, _LARGEST, out=features)
            rows["step"][:, -1] = gaps

        sequences = np.zeros((count, SEQUENCE_LENGTH), np.int32)
        earlier = find_sequences(log.rows, first, oldest, linked.rings, self._sequence_s, sequences)
        blank = np.full((1, log.steps.shape[1]), np.nan, np.float32)
        steps = np.concatenate([blank, rows["step"], log.steps.take(earlier, axis=0)])
        log.keep_steps(linked, rows["step"])
        return Seen(features, steps, sequences)
