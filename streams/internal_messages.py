"""The binary messages of the features and risk topics."""

import struct
from collections.abc import Iterator
from itertools import groupby

import numpy as np
import pyarrow as pa

from models.arrays import Records
from models.errors import UserError
from models.risk import RISK_DTYPE
from training.entries import Entries

FORMAT = 1
MAX_BYTES = 512 * 1024
_HEADER = struct.pack("<H", FORMAT)


def pack(*parts: bytes | memoryview) -> bytes:
    return b"".join((_HEADER, *parts))


def unpack(message: bytes) -> memoryview:
    if not message.startswith(_HEADER):
        raise UserError(
            f"An internal topic holds a message that is not of format {FORMAT}. Upgrade "
            "fraudstream, or give this home a --prefix of its own."
        )
    return memoryview(message)[len(_HEADER) :]


def pieces(rows: Records) -> Iterator[tuple[int, Records]]:
    """Runs of rows that each fit a message, with where each starts."""
    size = max(1, (MAX_BYTES - 64) // rows.itemsize)
    return ((start, rows[start : start + size]) for start in range(0, len(rows), size))


def pack_entries(entries: Entries) -> Iterator[bytes]:
    return _pack_table(entries.table())


def _pack_table(table: pa.Table) -> Iterator[bytes]:
    if table.nbytes > MAX_BYTES - 8192 and len(table) > 1:
        yield from _pack_table(table.slice(0, len(table) // 2))
        yield from _pack_table(table.slice(len(table) // 2))
    elif len(table):
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        yield pack(sink.getvalue())


def unpack_entries(messages: list[bytes]) -> Entries:
    return Entries.from_table(unpack_table(messages))


def unpack_table(messages: list[bytes]) -> pa.Table:
    """Arrow streams that open alike are read as one, since opening costs more than a few rows."""
    tables, bodies = [], map(unpack, messages)
    # A stream is its schema (a marker, a length and so many bytes), its batches and an end of 8.
    for schema, streams in groupby(
        bodies, lambda b: bytes(b[: 8 + struct.unpack("<I", b[4:8])[0]])
    ):
        batches = (stream[len(schema) : -8] for stream in streams)
        tables.append(pa.ipc.open_stream(b"".join((schema, *batches))).read_all())
    return pa.concat_tables(tables)


def pack_risk(records: Records) -> Iterator[bytes]:
    return (pack(piece.tobytes()) for _, piece in pieces(records))


def unpack_risk(messages: list[bytes]) -> Records:
    return np.frombuffer(bytearray().join(map(unpack, messages)), RISK_DTYPE)
