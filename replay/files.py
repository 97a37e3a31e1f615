"""A user's file as transactions in time order: whole, or in batches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from models import exposure
from models.arrays import Floats, Ints, Texts
from models.errors import UserError
from models.schema import Schema
from models.tokens import TOKEN_PREFIX, Tokens
from models.transactions import UNKNOWN, Dataset, Transactions, text_keys
from replay import words
from replay.cells import BadCell, Block, Cells, Table
from replay.formats import BLOCK_ROWS, open_table
from replay.label_files import read_labels
from replay.numbers import decimal_marks, parse_numbers, plain_matrix
from replay.row_ids import Hashes, id_texts, is_repeated, ranked, row_hashes
from replay.times import time_reader

__all__ = ["Stream", "fits", "read", "read_labels", "stream"]

KEPT_CELLS = 12_000_000
"""A file with no more values than this is kept from its check, and not read a second time."""


@dataclass(frozen=True)
class Stream:
    """A file that has been checked to its end. Iterate over it, any number of times."""

    times: Floats
    batches: Callable[[], Iterator[Dataset]]

    def __iter__(self) -> Iterator[Dataset]:
        return self.batches()

    def __len__(self) -> int:
        return len(self.times)

    @property
    def first_time(self) -> float:
        return float(self.times[0])

    @property
    def last_time(self) -> float:
        return float(self.times[-1])


def fits(path: Path, schema: Schema) -> bool:
    """Whether a file has all of a schema's columns, the label included."""
    table = open_table(path)
    return all(
        table.find(name) is not None for name in filter(None, [*_needed(schema), schema.label])
    )


def _needed(schema: Schema) -> list[str]:
    parts = (schema.id, schema.time, schema.card, schema.merchant)
    return [*filter(None, parts), *schema.numeric, *schema.categorical]


def read(path: Path, schema: Schema, tokens: Tokens) -> Dataset:
    """All rows, in time order. Rows of equal time keep the file's order."""
    reader = _Reader(open_table(path), schema, tokens)
    parts, lines = zip(*reader.parts(), strict=True)
    keys = np.concatenate([reader.keys(part) for part in parts])
    return reader.whole(list(parts), reader.unique(keys, np.concatenate(lines)))


def stream(path: Path, schema: Schema, tokens: Tokens) -> Stream:
    """The rows of `read` in batches. Only a file that is out of time order is held in memory."""
    reader = _Reader(open_table(path), schema, tokens)
    most_rows = KEPT_CELLS // (len(schema.numeric) + len(schema.categorical) + 10)
    kept, keys, lines, times = [], [], [], []
    for part, part_lines in reader.parts():
        keys.append(reader.keys(part))
        lines.append(part_lines)
        times.append(part.transactions.time)
        kept.append(part)
        if part.row[-1] >= most_rows:
            kept.clear()
    unique, time = reader.unique(np.concatenate(keys), np.concatenate(lines)), np.concatenate(times)

    def again() -> Iterator[Dataset]:
        rows = 0
        for part, _ in reader.parts():
            if not np.array_equal(part.transactions.time, time[rows : rows + len(part)]):
                break
            rows += len(part)
            yield part
        if rows != len(time):
            raise UserError(f"{path} changed while it was read. Run this again on a copy.")

    if schema.shuffle or (np.diff(time) < 0).any():
        whole = reader.whole(kept or list(again()), unique)
        starts = range(0, len(whole), BLOCK_ROWS)
        return Stream(whole.transactions.time, lambda: (whole[i : i + BLOCK_ROWS] for i in starts))
    return Stream(time, lambda: (reader.named(part, unique) for part in kept or again()))


class _Reader:
    """Turns the blocks of one table into the columns of a schema."""

    def __init__(self, table: Table, schema: Schema, tokens: Tokens) -> None:
        self.table, self.schema, self.tokens = table, schema, tokens
        self.places = table.places(_needed(schema))
        self.label = table.find(schema.label) if schema.label else None
        if (head := next(table.blocks(), None)) is None:
            raise UserError(f"{table.path} has no rows below its header. Export it again.")
        counted = [schema.time] if schema.time and schema.time_unit else []
        numeric = [self.places[name] for name in (*schema.numeric, *counted)]
        self.marks = decimal_marks(
            {p: head.columns[p] for p in numeric}, schema.decimal or table.decimal
        )
        self.time = None
        if schema.time:
            place = self.places[schema.time]
            self.time = time_reader(table, schema, place, self.marks.get(place))

    def parts(self) -> Iterator[tuple[Dataset, Ints]]:
        """Each block in the file's order, with the number that the file gives each row."""
        start = 0
        for block in self.table.blocks({p for p, mark in self.marks.items() if mark == "."}):
            part = self._parse(block, np.arange(start, start + len(block.lines)))
            yield part, block.lines
            start += len(part)

    def keys(self, part: Dataset) -> Hashes:
        own = part.transactions
        return text_keys(own.id) if self.schema.id else row_hashes(own, self.schema)

    def unique(self, keys: Hashes, lines: Ints) -> Hashes:
        """A key for each row that no other row has."""
        if self.schema.id is None:
            return ranked(keys)
        if (repeated := is_repeated(keys)).any():
            first, second = lines[keys == keys[repeated.argmax()]][:2]
            raise UserError(
                f"{self.table.path}, row {second}, column {self.schema.id!r}: it repeats the id of "
                f"row {first} ({repeated.sum():,} rows share ids). An id stands for one "
                'transaction. Remove the repeats, or train with id = "" in the schema.'
            )
        return keys

    def named(self, part: Dataset, keys: Hashes) -> Dataset:
        if self.schema.id:
            return part
        return replace(part, transactions=replace(part.transactions, id=id_texts(keys[part.row])))

    def whole(self, parts: list[Dataset], keys: Hashes) -> Dataset:
        dataset = self.named(Dataset.concat(parts), keys)
        time = dataset.transactions.time
        if self.schema.shuffle:
            dataset = dataset[np.argsort(keys)]
            return replace(dataset, transactions=replace(dataset.transactions, time=time))
        return dataset[np.argsort(time, kind="stable")] if (np.diff(time) < 0).any() else dataset

    def _parse(self, block: Block, rows: Ints) -> Dataset:
        schema, convert = self.schema, partial(self.table.convert, block)

        def texts(name: str | None, parse: Callable[[Cells], Texts]) -> Texts:
            if name is None:
                return np.full(len(rows), "", object)
            parsed: Texts = convert(self.places[name], parse)
            return parsed

        numeric = self._measures(block)
        categorical = np.empty((len(rows), len(schema.categorical)), object)
        for column, name in zip(categorical.T, schema.categorical, strict=True):
            column[:] = texts(name, partial(words.parse_categories, hide=self.tokens.within))
        label = np.full(len(rows), UNKNOWN, np.int8)
        if self.label is not None:
            values = {"fraud": schema.fraud_values, "genuine": schema.genuine_values}
            label = convert(self.label, partial(words.parse_labels, **values))
        transactions = Transactions(
            id=texts(schema.id, words.parse_ids),
            time=self.time(block) if self.time else rows.astype(np.float64),
            card=texts(schema.card, partial(words.parse_cards, hide=self.tokens)),
            merchant=texts(schema.merchant, partial(words.parse_keys, hide=self.tokens.within)),
            numeric=numeric,
            categorical=categorical,
        )
        if schema.card:
            self._check_own_numbers(block, transactions, self.places[schema.card])
        return Dataset(transactions, label, rows)

    def _measures(self, block: Block) -> Floats:
        places = [self.places[name] for name in self.schema.numeric]
        numbers = plain_matrix([block.columns[place] for place in places])
        # Smaller numbers pass every check, so most blocks need no look at each column.
        if numbers is None or (np.abs(numbers) >= exposure.SMALLEST).any():
            numbers = np.empty((len(block.lines), len(places)))
            for column, place in zip(numbers.T, places, strict=True):
                parse = partial(_parse_measures, mark=self.marks[place])
                column[:] = self.table.convert(block, place, parse)
        return numbers

    def _check_own_numbers(self, block: Block, parsed: Transactions, card: int) -> None:
        if TOKEN_PREFIX not in "".join(parsed.card.tolist()):
            return
        cards = words.parse_keys(block.columns[card]).tolist()
        names = (self.schema.id, self.schema.merchant, *self.schema.categorical)
        columns = [texts.tolist() for texts in (parsed.id, parsed.merchant, *parsed.categorical.T)]
        if found := exposure.own_numbers(cards, columns):
            row, column = min(found)
            bad = BadCell(row, "holds the number of its row's card. Remove the number from it.")
            raise self.table.error(block, self.places[names[column] or ""], bad)


def _parse_measures(cells: Cells, mark: str | None) -> Floats:
    numbers = parse_numbers(cells, mark)
    if places := exposure.among_numbers(numbers):
        raise BadCell(places[0], words.EXPOSED)
    return numbers
