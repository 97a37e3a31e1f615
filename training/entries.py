"""The ledger's two kinds of row, and their form in Arrow."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from models.arrays import Flags, Floats, Matrix, Texts
from models.errors import UserError
from models.schema import Schema
from models.transactions import UNKNOWN, Columns, Transactions, text_keys

FORMAT = b"1"


@dataclass(frozen=True)
class Stored(Columns):
    """Columns that go to Arrow and back. A matrix is a column of fixed-size lists."""

    def table(self) -> pa.Table:
        columns = {name: _to_arrow(column) for name, column in vars(self).items()}
        return pa.table(columns, metadata={"fraudstream": FORMAT})

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        if (found := (table.schema.metadata or {}).get(b"fraudstream")) != FORMAT:
            raise UserError(
                f"Ledger rows have format {found!r}, and this release reads {FORMAT!r}. "
                "Upgrade fraudstream."
            )
        return cls(**{name: _to_numpy(table[name]) for name in table.column_names})


@dataclass(frozen=True)
class Entries(Stored):
    """Transactions with the features that their decisions saw."""

    id: Texts
    time: Floats
    card: Texts
    merchant: Texts
    amount: Floats
    features: Matrix
    score: Floats
    alert: Flags
    model: Texts
    label: NDArray[np.int8]
    """A training file's own label. The stream's rows have UNKNOWN: theirs come as verdicts."""

    @classmethod
    def decided(
        cls,
        schema: Schema,
        transactions: Transactions,
        features: Matrix,
        score: Floats,
        alert: Flags,
        model: str,
    ) -> Self:
        count, t = len(transactions), transactions
        rest = np.array([model], object).repeat(count), np.full(count, UNKNOWN, np.int8)
        return cls(
            t.id, t.time, t.card, t.merchant, t.amount(schema), features, score, alert, *rest
        )

    @classmethod
    def history(
        cls, schema: Schema, transactions: Transactions, features: Matrix, label: NDArray[np.int8]
    ) -> Self:
        score, alert = np.full(len(label), np.nan), np.zeros(len(label), bool)
        undecided = cls.decided(schema, transactions, features, score, alert, "")
        return replace(undecided, label=label)

    def versions(self) -> NDArray[np.uint32]:
        """The number of the model version that decided on each row, and 0 for history."""
        names = self.model.tolist()
        numbers = {name: int(name[1:] or 0) for name in set(names)}
        if len(numbers) == 1:
            return np.full(len(names), numbers[names[0]], np.uint32)
        return np.fromiter(map(numbers.__getitem__, names), np.uint32, len(names))

    def identity(self) -> NDArray[np.uint64]:
        """A key of id and time, since two files may number their rows alike."""
        return text_keys(self.id) ^ self.time.view(np.uint64)

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        """Each row once, in time order. Of several copies, the last one counts."""
        rows = cls.concat([part for part in parts if len(part)] or parts[:1])
        last = len(rows) - 1 - np.unique(rows.identity()[::-1], return_index=True)[1]
        return rows[last[np.lexsort((last, rows.time[last]))]]

    @classmethod
    def none(cls, width: int) -> Self:
        texts, floats = np.empty(0, object), np.empty(0)
        rest = floats, np.empty(0, bool), texts, np.empty(0, np.int8)
        return cls(texts, floats, texts, texts, floats, np.empty((0, width), np.float32), *rest)


@dataclass(frozen=True)
class Verdicts(Stored):
    """Labels in order of arrival, each with the time when it became known."""

    id: Texts
    fraud: Flags
    time: Floats


def _to_arrow(column: NDArray[np.generic]) -> pa.Array:
    if column.ndim == 2:
        return pa.FixedSizeListArray.from_arrays(pa.array(column.ravel()), column.shape[1])
    return pa.array(column, pa.string() if column.dtype == object else None)


def _to_numpy(chunks: pa.ChunkedArray) -> NDArray[np.generic]:
    array = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
    column: NDArray[np.generic]
    if pa.types.is_fixed_size_list(array.type):
        column = array.flatten().to_numpy(zero_copy_only=False).reshape(-1, array.type.list_size)
    else:
        column = array.to_numpy(zero_copy_only=False)
    return column
