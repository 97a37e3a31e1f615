"""A file's cells as they come, whatever its format, and how to point at a bad one."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from models.arrays import Flags, Ints
from models.errors import UserError
from models.texts import PADDING
from models.tokens import masked
from replay.layout import name_key

_TOTAL = r"(?i:(?:grand |sub)?total|sum).*"

Cells = Any
"""An Arrow array: one column of a block, as text or in the type that its format gave it."""


class BadCell(Exception):
    """A value that cannot be read. Whoever knows its row and column makes the message."""

    def __init__(self, index: int, cause: str) -> None:
        self.index, self.cause = index, cause


def refuse(bad: Flags | Cells, cause: str) -> None:
    """Raise `BadCell` for the first cell that is bad, if one is."""
    flags = bad if isinstance(bad, np.ndarray) else to_flags(bad)
    if flags.any():
        raise BadCell(int(flags.argmax()), cause)


def to_flags(cells: Cells) -> Flags:
    flags: Flags = cells.fill_null(False).to_numpy(zero_copy_only=False)
    return flags


def matches(texts: Cells, pattern: str) -> Flags:
    """Which texts match the pattern from end to end."""
    return to_flags(pc.match_substring_regex(texts, f"^(?:{pattern})$"))


def is_number(cells: Cells) -> bool:
    return bool(pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type))


def to_text(cells: Cells) -> Cells:
    """The cells as trimmed text, which is empty where a cell is."""
    if pa.types.is_floating(cells.type):
        numbers = cells.to_numpy(zero_copy_only=False).astype(np.float64)
        # Past this size a float has lost digits, which its exponent then shows.
        exact = 2**53 if cells.type == pa.float64() else 2**24
        whole = (np.abs(numbers) < exact) & (numbers == np.floor(numbers))
        digits = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.string())
        others = pa.array(cells.to_numpy(zero_copy_only=False), from_pandas=True)
        cells = pc.if_else(whole, digits, others.cast(pa.string()))
    try:
        texts = cells.cast(pa.string())
    except pa.ArrowException:  # lists, records, raw bytes
        texts = pa.array([str(cell or "") for cell in cells.to_pylist()], pa.string())
    return (texts if is_number(cells) else pc.utf8_trim(texts, PADDING)).fill_null("")


@dataclass(frozen=True)
class Block:
    """Some consecutive rows of a file."""

    columns: Sequence[Cells]
    lines: Ints
    """Each row's number in the file, as a spreadsheet shows it."""

    def first(self, rows: int) -> "Block":
        return Block([cells[:rows] for cells in self.columns], self.lines[:rows])

    def where(self, rows: Flags) -> "Block":
        return Block([cells.filter(rows) for cells in self.columns], self.lines[rows])


@dataclass(frozen=True)
class Table:
    """A file that can be read from its start any number of times."""

    path: Path
    names: Sequence[str]
    read_blocks: Callable[[Collection[int]], Iterator[Block]]
    """Takes the places of columns that a text format may try to read as plain numbers."""
    decimal: str | None = "."
    """The decimal mark that goes without saying in this format, if one does."""

    def blocks(self, plain_numbers: Collection[int] = ()) -> Iterator[Block]:
        """The rows that are not empty."""
        for block in self.read_blocks(plain_numbers):
            empty = np.ones(len(block.lines), bool)
            for cells in block.columns:
                if is_number(cells) or pa.types.is_temporal(cells.type):
                    empty &= to_flags(cells.is_null(nan_is_null=True))
                elif pa.types.is_nested(cells.type):
                    empty &= to_flags(cells.is_null())
                else:
                    empty &= to_flags(pc.equal(to_text(cells), ""))
                if not empty.any():
                    break
            if empty.any():
                block = block.where(~empty)
            if len(block.lines):
                yield block

    def find(self, name: str) -> int | None:
        """The place of a column, whatever the case, spaces and punctuation of its name."""
        places = [i for i, own in enumerate(self.names) if own == name] or [
            i for i, own in enumerate(self.names) if name_key(own) == name_key(name)
        ]
        if len(places) > 1:
            raise UserError(
                f"{self.path}: columns {places[0] + 1} and {places[1] + 1} are both named "
                f"{name!r}. Rename or remove one."
            )
        return places[0] if places else None

    def places(self, names: Sequence[str]) -> dict[str, int]:
        """The place of each of these columns, all of which the file must have."""
        found = {name: place for name in names if (place := self.find(name)) is not None}
        # A column that has one of the names exactly cannot also stand in for a similar one.
        found = {n: p for n, p in found.items() if self.names[p] == n or self.names[p] not in found}
        if missing := [name for name in names if name not in found]:
            raise UserError(
                f"{self.path} has no column {listed(missing)}, which the schema names. "
                f"Its columns are {listed(self.names)}. Add or rename what is missing."
            )
        return found

    def convert(self, block: Block, place: int, parse: Callable[[Cells], Any]) -> Any:
        """Parse one column of a block. A bad cell is reported by its row and column."""
        try:
            return parse(block.columns[place])
        except BadCell as bad:
            raise self.error(block, place, bad) from None

    def error(self, block: Block, place: int, bad: BadCell) -> UserError:
        value = masked(to_text(block.columns[place][bad.index : bad.index + 1])[0].as_py())
        shown = repr(value[:40] + "…" * (len(value) > 40)) if value else "an empty cell"
        where = f"row {block.lines[bad.index]}, column {masked(self.names[place])!r}"
        first = block.columns[0][bad.index : bad.index + 1]
        is_total = not pa.types.is_nested(first.type) and matches(to_text(first), _TOTAL)[0]
        totals = " If this row holds totals, remove it." * bool(is_total)
        return UserError(f"{self.path}, {where}: {shown} {bad.cause}{totals}")


def listed(names: Sequence[str], most: int = 40) -> str:
    shown = ", ".join(repr(masked(name)[:60]) for name in names[:most])
    return shown + (f" and {len(names) - most} more" if len(names) > most else "")
