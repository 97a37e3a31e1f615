"""A partition's windows and input offset, kept in Kafka.

The state topic holds each full page of the window log once. The checkpoints topic holds, for each
commit, the input offset and the rows of the page that is not full yet. Both are cut at the front
as they die, so a commit costs what its batch holds and a restore what is live.
"""

import struct
import time
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from confluent_kafka import KafkaError, Message, Producer

from models.arrays import Records
from models.errors import UserError
from models.schema import Schema
from models.window_log import PAGE_ROWS, row_dtype
from models.windows import Windows, step_names
from streams import topics
from streams.internal_messages import pack, pieces, unpack
from streams.kafka import Kafka, produce
from streams.reader import Reader

TRIM_EVERY_S = 5.0
_HEADER = struct.Struct("<QQQII")


class Header(NamedTuple):
    first_row: int
    """The number of this message's first row."""
    live_from_row: int
    next_offset: int
    partitions: int
    row_bytes: int


class PartitionState:
    def __init__(self, kafka: Kafka, schema: Schema, partition: int, partitions: int) -> None:
        """Restore. Call it only once the partition's earlier owner is fenced."""
        self._kafka, self._partition, self._partitions = kafka, partition, partitions
        self._dtype = row_dtype(len(step_names(schema)))
        self._pages: deque[tuple[int, int]] = deque()
        """The offset of each message of the state topic, and the row that it ends before."""
        self._dead_before: dict[str, int] = {}
        self._trimmed_at = time.monotonic()
        self._commits_since_rewrite = 0

        checkpoints = list(self._read(kafka.names.checkpoints))
        last = checkpoints[-1][1] if checkpoints else None
        self.next_offset = last.next_offset if last else None
        self.windows = Windows(schema, last.live_from_row if last else 0)
        for offset, header, rows in self._read(kafka.names.state):
            self._pages.append((offset, header.first_row + len(rows)))
            self._take(header, rows)
        tail = [self._take(header, rows) for _, header, rows in checkpoints]
        self._open_page = np.concatenate([np.empty(0, self._dtype), *tail])
        if self.windows.log.end and last is None:
            raise self._incomplete()

    def write(self, producer: Producer, rows: Records, next_offset: int) -> None:
        """Add to the open transaction the rows that the windows gained, and the checkpoint."""
        log, names = self.windows.log, self._kafka.names
        unpaged = np.concatenate([self._open_page, rows])
        first, full = log.end - len(unpaged), len(unpaged) - log.end % PAGE_ROWS
        self._open_page = unpaged[full:].copy()

        def send(topic: str, row: int, piece: Records, **more: Any) -> None:
            header = _HEADER.pack(row, log.start, next_offset, self._partitions, piece.itemsize)
            produce(
                producer, topic, pack(header, piece.tobytes()), partition=self._partition, **more
            )

        dead = max(0, log.start - first)
        for start, piece in pieces(unpaged[dead:full]):
            row = first + dead + start
            send(names.state, row, piece, on_delivery=partial(self._paged, row + len(piece)))

        # Writing the open page whole makes every earlier checkpoint dead.
        self._commits_since_rewrite += 1
        rewrite = full > 0 or self._commits_since_rewrite > PAGE_ROWS
        tail = self._open_page if rewrite else rows
        for start, piece in list(pieces(tail)) or [(0, tail)]:
            more = {"on_delivery": self._rewritten} if rewrite and start == 0 else {}
            send(names.checkpoints, log.end - len(tail) + start, piece, **more)
        if rewrite:
            self._commits_since_rewrite = 0
        self._live_from_row = log.start

    def trim(self) -> None:
        """Delete what is dead. Call it only after a commit: an abort would revive it."""
        while self._pages and self._pages[0][1] <= self._live_from_row:
            self._dead_before[self._kafka.names.state] = self._pages.popleft()[0] + 1
        if self._dead_before and time.monotonic() > self._trimmed_at + TRIM_EVERY_S:
            cuts = {(topic, self._partition): at for topic, at in self._dead_before.items()}
            topics.truncate(self._kafka, cuts)
            self._dead_before, self._trimmed_at = {}, time.monotonic()

    def _paged(self, end_row: int, error: KafkaError | None, message: Message) -> None:
        if error is None and (offset := message.offset()) is not None:
            self._pages.append((offset, end_row))

    def _rewritten(self, error: KafkaError | None, message: Message) -> None:
        if error is None and (offset := message.offset()):
            self._dead_before[self._kafka.names.checkpoints] = offset

    def _read(self, topic: str) -> Iterator[tuple[int, Header, Records]]:
        start = topics.offsets(self._kafka, [(topic, self._partition)], earliest=True)
        with Reader(self._kafka, start) as reader:
            for record in reader.to_end(limit=256):
                body = unpack(record.value)
                header = Header(*_HEADER.unpack(body[: _HEADER.size]))
                self._check(header)
                yield record.offset, header, np.frombuffer(body[_HEADER.size :], self._dtype)

    def _take(self, header: Header, rows: Records) -> Records:
        log = self.windows.log
        if header.first_row > log.end:
            raise self._incomplete()
        new = rows[log.end - header.first_row :]
        if len(new):
            log.append(new, expire=False)
        return new

    def _check(self, header: Header) -> None:
        names = self._kafka.names
        if header.partitions != self._partitions:
            raise UserError(
                f"{names.transactions} had {header.partitions} partitions and now has "
                f"{self._partitions}, so cards have moved away from their windows. Run "
                "`fraudstream recover`."
            )
        if header.row_bytes != self._dtype.itemsize:
            raise UserError(
                f"{names.state} holds windows of another schema. Give this home a --prefix of "
                "its own, or run `fraudstream reset`."
            )

    def _incomplete(self) -> UserError:
        return UserError(
            f"Partition {self._partition} of {self._kafka.names.state} has lost records. Run "
            "`fraudstream recover`, to fill the windows from the ledger."
        )
