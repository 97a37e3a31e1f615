"""What a table's columns hold, as far as inferring a schema needs to know."""

from typing import Literal

import numpy as np
import pyarrow as pa

from models.arrays import Floats
from models.errors import UserError
from replay.cells import Block, Cells, Table, is_number, matches, to_flags, to_text
from replay.dates import CLOCK, look_like_dates
from replay.numbers import MISSING, decimal_marks, look_like_numbers, parse_numbers

Kind = Literal["empty", "number", "date", "clock", "text"]
_KIND_ROWS = 1000


class Survey:
    """A whole table in memory, by column name."""

    def __init__(self, table: Table, decimal: str | None) -> None:
        self.table, self._decimal = table, decimal or table.decimal
        if (head := next(table.blocks(), None)) is None:
            raise UserError(f"{table.path} has no rows below its header. Export it again.")
        self.places = table.places(table.names)
        numbers = {p: cells for p, cells in enumerate(head.columns) if _kind(cells) == "number"}
        self._marks = decimal_marks(numbers, self._decimal)
        # Only columns with fractions: a float would round the digits of a long id.
        fractions = [
            place
            for place, cells in numbers.items()
            if self._marks[place] == "." and matches(to_text(cells[:100]), r"-?\d{1,9}\.\d+").any()
        ]
        blocks = list(table.blocks(fractions))
        columns = [_joined([b.columns[p] for b in blocks]) for p in range(len(table.names))]
        self.block = Block(columns, np.concatenate([block.lines for block in blocks]))
        self._kinds = [_kind(cells) for cells in columns]

    def __len__(self) -> int:
        return len(self.block.lines)

    def cells(self, name: str) -> Cells:
        return self.block.columns[self.places[name]]

    def kind(self, name: str) -> Kind:
        return self._kinds[self.places[name]]

    def mark(self, name: str) -> str | None:
        return self._marks.get(self.places[name], self._decimal)

    def numbers(self, name: str) -> Floats:
        numbers: Floats = self.table.convert(
            self.block, self.places[name], lambda cells: parse_numbers(cells, self.mark(name))
        )
        return numbers

    def codes(self, name: str) -> Floats:
        """A number for each distinct text, and NaN for an empty cell."""
        texts = to_text(self.cells(name))
        return np.where(matches(texts, ""), np.nan, texts.dictionary_encode().indices.to_numpy())


def _joined(parts: list[Cells]) -> Cells:
    if len({part.type for part in parts}) > 1:
        parts = [to_text(part) for part in parts]
    return pa.concat_arrays(parts)


def _kind(cells: Cells) -> Kind:
    """What most of the cells are. The others are then reported as bad, and not taken as text."""
    cells = cells.drop_null()
    if is_number(cells):
        return "empty" if to_flags(cells.is_null(nan_is_null=True)).all() else "number"
    for step in (max(1, len(cells) // _KIND_ROWS), 1):
        texts = to_text(cells.take(np.arange(0, len(cells), step)))
        if len(texts := texts.filter(~matches(texts, MISSING))[: 2 * _KIND_ROWS]):
            break
    else:
        return "empty"
    if look_like_numbers(texts).mean() > 0.8:
        return "number"
    if look_like_dates(texts).mean() > 0.8:
        return "date"
    return "clock" if matches(texts, CLOCK).mean() > 0.8 else "text"
