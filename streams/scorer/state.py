"""A partition's windows and input offset, kept in Kafka.

The state topic holds each full page of the window log once. The checkpoints topic holds, for each
commit, the input offset and the rows of the page that is not full yet. Both are cut at the front
as they die, so a commit costs what its batch holds and a restore what is live. Their keys let
compaction drop only what is dead.
"""

import struct
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from threading import Semaphore
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from confluent_kafka import KafkaError, Message, Producer

from models.arrays import Records
from models.errors import UserError
from models.schema import Schema
from models.window_log import PAGE_ROWS, row_dtype
from models.windows import Windows, step_names
from streams import topics
from streams.internal_messages import pack, pieces, unpack
from streams.kafka import Kafka, produce
from streams.names import Names
from streams.reader import Reader

TRIM_EVERY_S = 5.0
_READING_PAGES = Semaphore(2)
"""More partitions at once would be no faster, and each holds a queue of fetched messages."""
_HEADER = struct.Struct("<QQQII")


class Header(NamedTuple):
    first_row: int
    """The number of this message's first row."""
    live_from_row: int
    next_offset: int
    partitions: int
    row_bytes: int


class Change(NamedTuple):
    messages: list[tuple[str, bytes, bytes, dict[str, Any]]]
    """Each with its topic, value, key and callback."""
    live_from_row: int


class Incomplete(UserError):
    """Records are missing. A later owner's trimming can also look like this, for one read."""


def repartitioned(names: Names, before: int, now: int) -> UserError:
    return UserError(
        f"{names.transactions} had {before} partitions and now has {now}, so cards have moved "
        "away from their windows. Run `fraudstream recover`."
    )


def read_log(kafka: Kafka, place: topics.Place) -> Iterator[tuple[int, Header, memoryview]]:
    """Each committed message's offset, header and rows. Fence the partition's writer first."""
    start, end = (topics.offsets(kafka, [place], earliest=earliest) for earliest in (True, False))
    if start != end:
        with Reader(kafka, start) as reader:
            for record in reader.to_end(limit=32, at_least=end):
                body = unpack(record.value)
                header = Header(*_HEADER.unpack(body[: _HEADER.size]))
                yield record.offset, header, body[_HEADER.size :]


class PartitionState:
    def __init__(
        self,
        kafka: Kafka,
        schema: Schema,
        partition: int,
        partitions: int,
        beat: Callable[[], None] = lambda: None,
    ) -> None:
        """Restore. Call it only once the partition's earlier owner is fenced."""
        self._kafka, self._partition, self._partitions = kafka, partition, partitions
        self._dtype = row_dtype(len(step_names(schema)))
        self._pages: deque[tuple[int, int]] = deque()
        """The offset of each message of the state topic, and the row that it ends before."""
        self._dead_before: dict[str, int] = {}
        self._trimmed_at = -np.inf
        self._commits_since_rewrite = 0

        checkpoints: list[tuple[Header, Records]] = []
        for _, header, rows in self._read(kafka.names.checkpoints):
            if header.first_row % PAGE_ROWS == 0:
                checkpoints.clear()
            checkpoints.append((header, rows))
        last = checkpoints[-1][0] if checkpoints else None
        self.next_offset = last.next_offset if last else None
        self.windows = Windows(schema, last.live_from_row if last else 0)
        with _READING_PAGES:
            for offset, header, rows in self._read(kafka.names.state):
                self._pages.append((offset, header.first_row + len(rows)))
                self._take(header, rows)
                beat()
            # The fetched messages leave holes between the windows' arrays. This hands them back.
            pa.system_memory_pool().release_unused()
        tail = [self._take(header, rows) for header, rows in checkpoints]
        self._open_page = np.concatenate([np.empty(0, self._dtype), *tail])
        end = self.windows.log.end
        if (end and last is None) or len(self._open_page) != end % PAGE_ROWS:
            raise self._incomplete()

    @property
    def reached_s(self) -> float:
        """The earliest time among the last few rows, which one stray time cannot move ahead."""
        log = self.windows.log
        times = log.rows["time"][: log.end - log.base][-4:].tolist()
        return float(min(times, default=-np.inf))

    def change(self, rows: Records, next_offset: int, *, provisional: bool = False) -> Change:
        """The rows that the windows have just gained, and the checkpoint. `write` each in turn.

        `provisional` rows are whole pages, and count as dead until a change that is not.
        """
        log, names = self.windows.log, self._kafka.names
        unpaged = np.concatenate([self._open_page, rows])
        first, full = log.end - len(unpaged), len(unpaged) - log.end % PAGE_ROWS
        self._open_page = unpaged[full:].copy()
        live_from = log.end if provisional else log.start
        change = Change([], log.start)

        def send(topic: str, row: int, piece: Records, **more: Any) -> None:
            header = _HEADER.pack(row, live_from, next_offset, self._partitions, piece.itemsize)
            key = b"%d" % (row if topic == names.state else row % PAGE_ROWS)
            value = pack(header, piece.tobytes())
            change.messages.append((topic, value, key, more))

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
        return change

    def write(self, producer: Producer, change: Change) -> None:
        """Add a change to the open transaction. This and `trim` do not touch the windows."""
        for topic, value, key, more in change.messages:
            produce(producer, topic, value, key, partition=self._partition, **more)
        self._live_from_row = change.live_from_row

    def trim(self) -> None:
        """Delete what is dead. Call it only after a commit: an abort would revive it."""
        while self._pages and self._pages[0][1] <= self._live_from_row:
            self._dead_before[self._kafka.names.state] = self._pages.popleft()[0] + 1
        if self._dead_before and time.monotonic() > self._trimmed_at + TRIM_EVERY_S:
            cuts = {(topic, self._partition): at for topic, at in self._dead_before.items()}
            topics.trim(self._kafka, cuts)
            self._dead_before, self._trimmed_at = {}, time.monotonic()

    def _paged(self, end_row: int, error: KafkaError | None, message: Message) -> None:
        if error is None and (offset := message.offset()) is not None:
            self._pages.append((offset, end_row))

    def _rewritten(self, error: KafkaError | None, message: Message) -> None:
        if error is None and (offset := message.offset()):
            self._dead_before[self._kafka.names.checkpoints] = offset

    def _read(self, topic: str) -> Iterator[tuple[int, Header, Records]]:
        for offset, header, rows in read_log(self._kafka, (topic, self._partition)):
            self._check(header)
            yield offset, header, np.frombuffer(rows, self._dtype)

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
            raise repartitioned(names, header.partitions, self._partitions)
        if header.row_bytes != self._dtype.itemsize:
            raise UserError(
                f"{names.state} holds windows of another schema. Give this home a --prefix of "
                "its own, or run `fraudstream reset`."
            )

    def _incomplete(self) -> Incomplete:
        names = self._kafka.names
        return Incomplete(
            f"Partition {self._partition} of {names.state} or {names.checkpoints} has lost "
            "records. Run `fraudstream recover`, to fill the windows from the ledger."
        )
