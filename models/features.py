"""The unscaled, unselected columns that every model version starts from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from models.arrays import Floats, Matrix, Records, Selection, Texts
from models.durations import DAY_S
from models.risk import Risk, risk_names
from models.schema import Schema
from models.transactions import Transactions, text_keys
from models.windows import Windows, card_names, step_names, window_rows


@dataclass(frozen=True)
class Features:
    """What both channels see of a batch. A missing value is NaN."""

    matrix: Matrix
    """A row for each transaction, and a column for each of `feature_names`."""
    steps: Matrix
    """The rows that sequences are made of, with `matrix`'s first columns. Row 0 is all NaN."""
    sequences: NDArray[np.int32]
    """For each transaction, 10 rows of `steps`: oldest first, itself last, 0 where none is."""

    def __len__(self) -> int:
        return len(self.matrix)

    def __getitem__(self, rows: Selection) -> Self:
        return replace(self, matrix=self.matrix[rows], sequences=self.sequences[rows])


def clock_names(schema: Schema) -> tuple[str, ...]:
    if schema.time is None:
        return ()
    return ("hour",) if schema.time_unit else ("hour", "weekday")


def feature_names(schema: Schema) -> tuple[str, ...]:
    return (*step_names(schema), *clock_names(schema), *card_names(schema), *risk_names(schema))


def category_codes(texts: Texts) -> Matrix:
    """A finite float32 that stands for each text. Codes have no order: only compare them."""
    keys = text_keys(texts)
    codes = (keys % 0x3F000000 + 0x3F800000).astype(np.uint32).view(np.float32)
    return np.where(keys == 0, np.float32(np.nan), codes)


def extract(
    transactions: Transactions, windows: Windows, risk: Risk | None = None
) -> tuple[Features, Records]:
    """Advance the windows by a batch. Returns its features, and the rows that they gained.

    With no `risk`, no merchant has a verdict yet.
    """
    schema, time = windows.schema, transactions.time
    codes = [category_codes(column) for column in transactions.categorical.T]
    own = np.column_stack([transactions.numeric.astype(np.float32), *codes])
    rows = window_rows(schema, transactions.card, transactions.merchant, time, own)
    seen = windows.advance(rows)
    clock = [time % DAY_S / 3600, (time // DAY_S + 3) % 7][: len(clock_names(schema))]
    columns = [rows["step"], *(c.astype(np.float32) for c in clock), seen.card_features]
    if schema.merchant:
        known = Risk(schema) if risk is None else risk
        columns.append(known.at(text_keys(transactions.merchant), time))
    return Features(np.column_stack(columns), seen.steps, seen.sequences), rows


def with_sequences(schema: Schema, card: Texts, time: Floats, matrix: Matrix) -> Features:
    """Features from stored rows, whose sequences are rebuilt from the rows themselves."""
    rows = window_rows(schema, card, np.full(len(card), "", object), time, matrix)
    seen = Windows(schema).advance(rows, describe=False)
    return Features(matrix, seen.steps, seen.sequences)
