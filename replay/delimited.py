"""CSV and its kin, cut into blocks of whole rows that Arrow parses."""

import csv
import io
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, suppress
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from models.errors import UserError
from replay.ahead import ahead
from replay.cells import Block, Cells, Table
from replay.layout import HEAD_ROWS, find_header, usual_width

OpenText = Callable[[], AbstractContextManager[IO[str]]]
BLOCK_CHARACTERS = 3 << 20
_SEPARATORS = "\t;|, "


def delimited_table(path: Path, open_text: OpenText) -> Table:
    with open_text() as text:
        head = list(islice(text, HEAD_ROWS))
    separator = max(_SEPARATORS, key=lambda candidate: _fit(head, candidate))
    names, above = find_header(list(_rows(head, separator)))

    def read_blocks(plain_numbers: Collection[int]) -> Iterator[Block]:
        def parse(piece: bytes) -> tuple[bytes, list[Cells]]:
            return piece, _parse(piece, separator, len(names), plain_numbers)

        with open_text() as text:
            line = 1 + sum(1 for _ in islice(_rows(text, separator), above))
            for piece, columns in ahead(parse, _pieces(text)):
                columns = columns or _parse_ragged(path, piece, separator, len(names), line)
                yield Block(columns, np.arange(line, line + len(columns[0])))
                line += len(columns[0])

    # Programs turn to other separators where the comma is taken, so there 1.234 is in doubt.
    return Table(path, names, read_blocks, "." if separator in ", " else None)


def _rows(lines: list[str] | IO[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    trimmed = map(str.strip, lines) if separator == " " else lines
    return csv.reader(trimmed, delimiter=separator, skipinitialspace=True, strict=strict)


def _fit(head: list[str], separator: str) -> float:
    """How well a separator cuts the lines into equal numbers of cells."""
    rows = [row for row in _rows(head, separator) if row]
    width = usual_width(rows)
    if width < 2:
        return 0.01 if separator == "," else 0
    even = sum(len(row) == width for row in rows) / len(rows)
    # Spaces also stand inside dates and titles, so they separate only where nothing else does.
    if separator == " ":
        return 0.02 * even if width > 2 else 0
    return even + 0.2 * (1 - 1 / width)


def _pieces(text: IO[str]) -> Iterator[bytes]:
    while piece := (text.read(BLOCK_CHARACTERS) + text.readline()).encode():
        rest: list[str] = []
        quotes = int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord('"')))
        # An odd number of quotes means a line break inside a cell, or else a stray quote.
        while quotes % 2 and len(rest) < 1000:
            rest.append(text.readline())
            quotes += rest[-1].count('"')
        yield piece + "".join(rest).encode() if rest else piece


def _parse(piece: bytes, separator: str, width: int, numbers: Collection[int]) -> list[Cells]:
    """The columns, or none where the rows are not regular enough for Arrow."""
    if separator == " " or (b'"' in piece and f'{separator} "'.encode() in piece[:100_000]):
        return []
    names = [str(place) for place in range(width)]
    for floats in (numbers, ()) if numbers else ((),):
        types = {n: pa.float64() if int(n) in floats else pa.string() for n in names}
        with suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                pa.py_buffer(piece),
                pyarrow.csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=len(piece) + 1
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(column_types=types, null_values=[""], check_utf8=False),
            )
            # Arrow lets a quote that never closes swallow the rows after it.
            if not {"\r", "\n"} & set(str(table.columns[-1][-1].as_py())):
                return [
                    column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
                    for column in table.columns
                ]
    return []


def _parse_ragged(path: Path, piece: bytes, separator: str, width: int, line: int) -> list[Cells]:
    rows: list[list[str]] = []
    try:
        for row in _rows(io.StringIO(piece.decode(), newline=""), separator, strict=True):
            filled = [cell.strip(" \t\x1a") for cell in row]
            if any(filled[width:]) or (len(row) < width and any(filled)):
                raise UserError(
                    f"{path}, row {line + len(rows)}: it has {len(row)} cells, and the table has "
                    f"{width} columns. Mend or remove the row. A value that holds {separator!r} "
                    "needs double quotes around it."
                )
            rows.append(row[:width] if any(filled) else [""] * width)
    except csv.Error:
        raise UserError(
            f"{path}, row {line + len(rows)}: a double quote opens a value and does not close it. "
            'Close it, and write a quote inside a value as "".'
        ) from None
    return [pa.array(column, pa.string()) for column in zip(*rows, strict=True)]
