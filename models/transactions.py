"""A batch of transactions as columns, with and without labels."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from models.arrays import Floats, Ints, Selection, Texts
from models.schema import Schema

UNKNOWN, GENUINE, FRAUD = -1, 0, 1
MAX_MAGNITUDE = 1e18  # of a number: its square still fits a float32
MAX_TEXT = 256  # characters of an id, a card, a merchant or a category
_KEY_OF_EMPTY = xxh3_64_intdigest(b"")


@dataclass(frozen=True)
class Columns:
    """A dataclass whose fields all have one entry for each row."""

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self, rows: Selection) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        columns = ([getattr(part, field.name) for part in parts] for field in fields(cls))
        return cls(
            *(c[0].concat(c) if isinstance(c[0], Columns) else np.concatenate(c) for c in columns)
        )


@dataclass(frozen=True)
class Transactions(Columns):
    """What a scorer may see. A missing text is "", and a missing number is NaN."""

    id: Texts
    time: Floats
    card: Texts
    merchant: Texts
    numeric: Floats
    """A column for each of the schema's `numeric`."""
    categorical: Texts
    """A column for each of the schema's `categorical`."""

    def amount(self, schema: Schema) -> Floats:
        if schema.amount is None:
            return np.full(len(self), np.nan)
        return self.numeric[:, schema.numeric.index(schema.amount)]


@dataclass(frozen=True)
class Dataset(Columns):
    """Rows of a file, in time order. Rows of equal time keep the file's order."""

    transactions: Transactions
    label: NDArray[np.int8]
    """FRAUD, GENUINE or UNKNOWN."""
    row: Ints
    """The place in the file, counting data rows from 0."""


def text_keys(texts: Texts) -> NDArray[np.uint64]:
    """A stable 64-bit key for each text, and 0 for a missing one."""
    hashes = map(xxh3_64_intdigest, map(str.encode, texts.tolist()))
    keys = np.fromiter(hashes, np.uint64, len(texts))
    keys[keys == _KEY_OF_EMPTY] = 0
    return keys
