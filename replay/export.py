"""Writes a table in the format that a file's name asks for, whole or not at all."""

import gzip
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from models.errors import UserError

_Write = Callable[[pd.DataFrame, Any], None]
_JSON_ROWS = 100_000


def _csv(frame: pd.DataFrame, file: Any) -> None:
    # Arrow quotes every text or none, and simulated values need no quotes.
    file.write((",".join(frame.columns) + "\n").encode())
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    pyarrow.csv.write_csv(pa.Table.from_pandas(frame, preserve_index=False), file, options)


def _parquet(frame: pd.DataFrame, file: Any) -> None:
    pyarrow.parquet.write_table(pa.Table.from_pandas(frame, preserve_index=False), file)


def _json_lines(frame: pd.DataFrame, file: Any) -> None:
    for start in range(0, len(frame), _JSON_ROWS):
        part = frame.iloc[start : start + _JSON_ROWS]
        file.write(part.to_json(orient="records", lines=True, date_format="iso").encode())


_WRITERS: dict[str, _Write] = {
    ".csv": _csv,
    ".csv.gz": _csv,
    ".parquet": _parquet,
    ".jsonl": _json_lines,
    ".jsonl.gz": _json_lines,
}


def exporter(path: Path) -> Callable[[pd.DataFrame], None]:
    """What writes a table to `path`. A path that will not do is refused before any work."""
    write = next((w for end, w in _WRITERS.items() if path.name.lower().endswith(end)), None)
    if write is None:
        raise UserError(f"{path} names no format. End it with one of {', '.join(_WRITERS)}.")
    if not os.access(path.parent, os.W_OK):
        raise UserError(f"{path.parent} is not a folder that can be written to. Choose another.")

    def export(frame: pd.DataFrame) -> None:
        partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
        try:
            with partial.open("wb") as file:
                if path.suffix.lower() == ".gz":
                    with gzip.GzipFile("", "wb", 3, file, mtime=0) as packed:
                        write(frame, packed)
                else:
                    write(frame, file)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    return export
