"""Opens a file as a table, telling its format by its first bytes and not by its name."""

import codecs
import csv
import gzip
import io
import json
import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

import numpy as np
import orjson
import pyarrow as pa
import python_calamine

from models.errors import UserError
from models.tokens import masked
from replay.cells import Block, Cells, Table, is_number, listed, to_text
from replay.delimited import OpenText, delimited_table
from replay.layout import HEAD_ROWS, find_header

BLOCK_ROWS = 32768
_HEAD_BYTES = 1 << 20
_FORMATS = "CSV or TSV (also in gzip or zip), Parquet, JSON Lines or xlsx"
_DAMAGE = (
    *(EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, NotImplementedError),
    *(csv.Error, pa.ArrowException, python_calamine.CalamineError),
)


def open_table(path: Path) -> Table:
    if not path.is_file():
        cause = "is not a regular file" if path.exists() else "does not exist"
        raise UserError(f"{path} {cause}. Give the path of a file: {_FORMATS}.")
    with _reporting_damage(path):
        table = _open(path)
    if not table.names:
        raise UserError(f"{path} is empty. Give a file with a header and a row for each record.")

    def read_blocks(plain_numbers: Collection[int]) -> Iterator[Block]:
        with _reporting_damage(path):
            yield from table.read_blocks(plain_numbers)

    return replace(table, read_blocks=read_blocks)


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise UserError(f"{path} is not UTF-8 text throughout. Save it again as UTF-8.") from None
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.filename:
            raise
        cause = masked(str(error))[:200].rstrip(". \n")
        raise UserError(f"{path} is damaged or cut short ({cause}). Export it again.") from None


def _open(path: Path) -> Table:
    with _open_bytes(path) as file:
        head = file.read(_HEAD_BYTES)
    if head.startswith(b"PAR1"):
        return _parquet_table(path)
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _sheet_table(path)
    encoding = _encoding(head)
    decoded = head.decode(encoding, "replace")
    if "\0" in decoded[:16] or (encoding == "cp1252" and "\ufffd" in decoded):
        raise UserError(f"{path} is not a table that can be read. Save it as {_FORMATS}.")

    @contextmanager
    def open_text() -> Iterator[IO[str]]:
        with _open_bytes(path) as file:
            yield io.TextIOWrapper(file, encoding, newline="")

    start = "".join(decoded[:100].split())
    if start.startswith(("{", "[{")):
        return _json_table(path, open_text, is_array=start[0] == "[")
    return delimited_table(path, open_text)


def _encoding(head: bytes) -> str:
    """Windows-1252 gives a text for nearly any bytes, so it is only for what is not UTF-8.

    UTF-8 with a stray byte stays UTF-8, to be refused and not garbled.
    """
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf_16"
    text, used = codecs.utf_8_decode(head, "ignore", len(head) < _HEAD_BYTES)
    stray, wide = used - len(text.encode()), len(text) - len(text.encode("ascii", "ignore"))
    return "cp1252" if stray > wide and not head.startswith(codecs.BOM_UTF8) else "utf_8_sig"


@contextmanager
def _open_bytes(path: Path) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))
        magic = file.peek(4)
        if magic.startswith(b"\x1f\x8b"):
            yield cast(IO[bytes], stack.enter_context(gzip.open(file)))
        elif magic.startswith(b"PK\x03\x04") and (name := _only_member(path)):
            yield stack.enter_context(stack.enter_context(zipfile.ZipFile(file)).open(name))
        else:
            yield file


def _only_member(path: Path) -> str | None:
    """The name of the table in a zip archive, or None where the archive is a workbook."""
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
    names = [m.filename for m in members if not PurePosixPath(m.filename).name.startswith(".")]
    if {"[Content_Types].xml", "mimetype", "xl/workbook.xml"} & set(names):
        return None
    if any(member.flag_bits & 1 for member in members):
        raise UserError(f"{path} has a password. Unpack it, and give the file inside.")
    suffixes = (".csv", ".tsv", ".parquet", ".jsonl", ".xlsx")
    tables = [name for name in names if name.lower().endswith(suffixes)] or names
    if len(tables) != 1:
        raise UserError(f"{path} holds {listed(tables)}. Unpack it, and give one file.")
    return tables[0]


def _parquet_table(path: Path) -> Table:
    import pyarrow.parquet

    def read_blocks(_: Collection[int]) -> Iterator[Block]:
        with _open_bytes(path) as file:
            line = 1
            parquet = pyarrow.parquet.ParquetFile(file, pre_buffer=False, buffer_size=1 << 20)
            for batch in parquet.iter_batches(BLOCK_ROWS, use_threads=False):
                columns = [_parquet_cells(cells) for cells in batch.columns]
                yield Block(columns, np.arange(line, line + len(batch)))
                line += len(batch)

    with _open_bytes(path) as file:
        names = pyarrow.parquet.ParquetFile(file).schema_arrow.names
    return Table(path, [name.strip() for name in names], read_blocks)


def _parquet_cells(cells: Cells) -> Cells:
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if isinstance(cells.type, pa.BaseExtensionType):  # UUIDs, whose bytes are not their text
        return pa.array([str(cell or "") for cell in cells.to_pylist()], pa.string())
    keeps_type = is_number(cells) or pa.types.is_timestamp(cells.type)
    return cells if keeps_type or pa.types.is_nested(cells.type) else to_text(cells)


def _sheet_table(path: Path) -> Table:
    with _open_bytes(path) as file:
        book = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(file.read()))
    sheets = {
        name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
    }
    largest = max(sheets.values(), key=lambda sheet: sheet.height * sheet.width)
    # A cover or a page of notes is no rival, but a second table as wide may be half of the data.
    rivals = [name for name, s in sheets.items() if s.width == largest.width and s.height > 1]
    if len(rivals) > 1:
        raise UserError(f"{path} has tables on the sheets {listed(rivals)}. Save one by itself.")
    rows = [[_cell_text(c) for c in row] for row in largest.to_python(skip_empty_area=False)]
    names, above = find_header(rows[:HEAD_ROWS])
    columns = [pa.array(column, pa.string()) for column in zip(*rows[above:], strict=True)]
    block = Block(columns, np.arange(above, len(rows)) + 1)
    return Table(path, names, lambda _: iter([block]))


def _cell_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        # A spreadsheet keeps 15 digits, so a longer whole number is shown as the rounded one it is.
        return str(int(cell)) if abs(cell) < 1e15 else f"{cell:.15E}"
    return "" if cell is None else str(cell)


def _json_table(path: Path, open_text: OpenText, is_array: bool) -> Table:
    def records() -> Iterator[tuple[int, dict[str, Any]]]:
        with open_text() as text:
            for line, source in enumerate([text.read()] if is_array else text, 1):
                if source.isspace():
                    continue
                try:
                    value = orjson.loads(source)
                except orjson.JSONDecodeError:
                    value = _lenient_json(source)
                many = enumerate(value, 1) if is_array and value else [(line, value)]
                for number, record in many:
                    if not isinstance(record, dict):
                        raise UserError(
                            f"{path}, row {number}: it is not a JSON object. "
                            "Write one whole object on each line."
                        )
                    yield number, record

    keys: dict[str, Any] = {}
    for _, record in records():
        keys.update(record)

    def read_blocks(_: Collection[int]) -> Iterator[Block]:
        remaining = records()
        while some := list(islice(remaining, BLOCK_ROWS // 4)):
            columns = [_json_cells([record.get(key) for _, record in some]) for key in keys]
            yield Block(columns, np.array([line for line, _ in some]))

    return Table(path, [key.strip() for key in keys], read_blocks)


def _lenient_json(source: str) -> Any:
    """Python's own writer spells a missing number NaN, which strict JSON lacks."""
    try:
        return json.loads(source)
    except (ValueError, RecursionError):
        return None


def _json_cells(values: Sequence[object]) -> Cells:
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # mixed types
        return pa.array(["" if value is None else str(value) for value in values], pa.string())
