"""Columns as flat JSON objects, one for each row, with no Python object made for a number."""

from collections.abc import Iterable
from functools import lru_cache

import msgspec
import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from models.arrays import Floats
from models.schema import Schema
from models.transactions import Transactions

Column = NDArray[np.generic]
ROW_FIELD = "_row"
"""What stands for the time in data that has none."""
_OPTIONS = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NAIVE_UTC | orjson.OPT_UTC_Z
_encode_lines = msgspec.json.Encoder().encode_lines


def json_rows(fields: Iterable[tuple[str, Column]]) -> list[bytes]:
    """NaN and an empty text are null."""
    names, columns = zip(*fields, strict=True)
    if not len(columns[0]):
        return []
    count, last = len(columns[0]), len(columns) - 1
    # Floats go together, since a call for each of many columns would slow a small batch.
    floats = [place for place, column in enumerate(columns[:last]) if column.dtype == np.float64]
    joined = _values(np.concatenate([np.empty(0), *(columns[place] for place in floats)]), ",")
    done = {place: joined.slice(n * count, count) for n, place in enumerate(floats)}
    parts = []
    for place, (name, column) in enumerate(zip(names, columns, strict=True)):
        values = done[place] if place in done else _values(column, "," if place < last else "}")
        parts += [_scalar((b"" if place else b"{") + orjson.dumps(name) + b":"), values]
    rows = pc.binary_join_element_wise(*parts, _scalar(b""))
    objects: list[bytes] = rows.to_numpy(zero_copy_only=False).tolist()
    return objects


def transaction_rows(schema: Schema, batch: Transactions) -> list[bytes]:
    keys = ((schema.card, batch.card), (schema.merchant, batch.merchant))
    return json_rows(
        [
            ("id", batch.id),
            *((name, texts) for name, texts in keys if name),
            *zip(schema.numeric, batch.numeric.T, strict=True),
            *zip(schema.categorical, batch.categorical.T, strict=True),
            (schema.time or ROW_FIELD, time_column(schema, batch.time)),
        ]
    )


def time_column(schema: Schema, seconds: Floats) -> Column:
    """What `json_rows` writes as `Schema.format_times` does."""
    if schema.time_unit is None:
        return np.round(seconds * 1e6).astype("datetime64[us]")
    return np.array(schema.format_times(seconds))


def _values(column: Column, then: str) -> pa.Array:
    """The JSON of each value, with a character after it."""
    if column.dtype == object:
        # A comma may stand inside a text, and a line break never does.
        lines = _encode_lines([text or None for text in column.tolist()])
        text, gap = np.frombuffer(lines, np.uint8).copy(), ord("\n")
    else:
        listed = orjson.dumps(np.ascontiguousarray(column), option=_OPTIONS)
        text, gap = np.frombuffer(listed, np.uint8)[1:].copy(), ord(",")
        text[-1] = gap
    gaps = np.flatnonzero(text == gap)
    text[gaps] = ord(then)
    return _texts(text, np.concatenate([[0], gaps + 1]))


@lru_cache(4096)
def _scalar(text: bytes) -> pa.Scalar:
    """`pa.scalar` would import pandas."""
    return _texts(np.frombuffer(text, np.uint8), np.array([0, len(text)]))[0]


def _texts(text: NDArray[np.uint8], bounds: NDArray[np.int64]) -> pa.Array:
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, buffers)
