"""The ledger on disk: Parquet files of training history, decided transactions and verdicts.

ledger/history/*.parquet                what `train` stored
ledger/stream/PREFIX/entries/*.parquet  what the scorers decided
ledger/stream/PREFIX/verdicts/*.parquet what the labels topic said
"""

import fnmatch
import math
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from models.atomic import locked, replacing, write_atomically
from models.errors import UserError
from models.schema import Schema
from training.entries import Entries, Verdicts

MERGE_FILES = 16
MAX_MERGED_ROWS = 500_000
MAX_READ_ROWS = 5_000_000
"""How many of the stream's latest rows are read at once, to retrain or to refill windows."""
BATCH_ROWS = 16_384
File = tuple[int, int, Path]
"""The numbers of its first and last append, and its path."""


class Progress(msgspec.Struct, frozen=True):
    """How far the monitor has got. Everything before the offsets is in the ledger."""

    format: int = 1
    clock_s: float | None = None
    cluster: str = ""
    offsets: list[tuple[str, int, int]] = []


class Shelf:
    """A folder of Parquet files to append to, each named for the appends it holds.

    Small files are merged. A file whose range lies inside another's waits to be deleted.
    """

    def __init__(self, folder: Path, *, merges: bool = True) -> None:
        self._folder, self._merges = folder, merges
        self._lock = folder / ".lock"
        self._named: dict[str, File] = {}
        self._kept_until_s = -math.inf
        """Nothing expires before this time has."""

    def read(
        self, since_s: float = -math.inf, until_s: float = math.inf, most_rows: int | None = None
    ) -> Iterator[pa.Table]:
        """The rows whose time is in [since, until), a table for each file, oldest first."""
        bounds = [("time", ">=", since_s), ("time", "<", until_s)]
        filters = [bound for bound in bounds if math.isfinite(bound[2])] or None
        with locked(self._lock, shared=True):
            paths = [path for _, _, path in self._files()]
            if most_rows:
                later = np.cumsum([pq.read_metadata(path).num_rows for path in paths[::-1]])
                paths = paths[-1 - int(np.searchsorted(later, most_rows)) :]
            for path in paths:
                try:
                    table = pq.read_table(path, filters=filters)
                except pa.ArrowInvalid:
                    raise _damaged(path) from None
                yield table

    def batches(self) -> Iterator[pa.Table]:
        """All the rows, oldest first, in tables that are small however large the files are."""
        with locked(self._lock, shared=True):
            yield from _in_batches(path for _, _, path in self._files())

    def append(self, table: pa.Table) -> None:
        with locked(self._folder / ".append.lock"):
            names = self._names()
            files = self._files(names)
            number = files[-1][1] + 1 if files else 1
            files.append(self._write(number, number, table.schema, [table]))
            # Large appends come with a backlog, which is no time to write rows twice.
            merges = self._merges and len(table) < BATCH_ROWS
            while merges and (merged := self._merge(files[-MERGE_FILES:])):
                names += [path.name for _, _, path in files[-MERGE_FILES:]]
                files[-MERGE_FILES:] = [merged]
            # Files that were merged, and those that a crash cut short.
            left = set(names) - {path.name for _, _, path in files}
            if dead := fnmatch.filter(left, "*[0-9]-[0-9]*.parquet*"):
                self._delete([self._folder / name for name in dead])

    def _merge(self, files: list[File]) -> File | None:
        """Merge the newest small files, if there are enough of a size."""
        if len(files) < MERGE_FILES or len({last - first for first, last, _ in files}) > 1:
            return None
        paths = [path for _, _, path in files]
        if sum(pq.read_metadata(path).num_rows for path in paths) > MAX_MERGED_ROWS:
            return None
        return self._write(files[0][0], files[-1][1], pq.read_schema(paths[0]), _in_batches(paths))

    def expire(self, before_s: float) -> None:
        """Delete the oldest files, as far as all their rows are older than the time."""
        if before_s <= self._kept_until_s:
            return
        for _, _, path in self._files()[:-1]:
            times = pq.ParquetFile(path).read(["time"], use_threads=False)["time"].to_numpy()
            # A stray time must not keep a file, and all those after it, for ever.
            if (last_s := float(np.quantile(times, 0.999, method="lower"))) >= before_s:
                self._kept_until_s = last_s
                return
            if not self._delete([path]):
                return

    def _names(self) -> list[str]:
        # A ledger has thousands of files, too many to make a Path of each at every append.
        return os.listdir(self._folder) if self._folder.exists() else []  # noqa: PTH208

    def _files(self, names: list[str] | None = None) -> list[File]:
        named = self._named = {
            name: self._named.get(name) or (int(name[:10]), int(name[11:21]), self._folder / name)
            for name in fnmatch.filter(names or self._names(), "[0-9]*-[0-9]*.parquet")
        }
        files: list[File] = []
        for file in sorted(named.values(), key=lambda file: (file[0], -file[1])):
            if not files or file[1] > files[-1][1]:
                files.append(file)
        return files

    def _write(self, first: int, last: int, schema: pa.Schema, tables: Iterable[pa.Table]) -> File:
        path = self._folder / f"{first:010}-{last:010}.parquet"
        dictionary = [name for name in ("model",) if name in schema.names]
        with (
            replacing(path) as temporary,
            pq.ParquetWriter(
                temporary,
                schema,
                use_dictionary=dictionary,
                write_statistics=["time"],
                data_page_size=1 << 18,
            ) as writer,
        ):
            for table in tables:
                writer.write_table(table, BATCH_ROWS)
        return first, last, path

    def _delete(self, paths: list[Path]) -> bool:
        """A slow reader must not hold up the writer, so this is left for later if there is one."""
        with suppress(BlockingIOError), locked(self._lock, wait=False):
            for path in paths:
                path.unlink()
            return True
        return False


class Ledger:
    def __init__(self, home: Path, prefix: str, schema: Schema) -> None:
        self.schema = schema
        self.stream = stream_folder(home, prefix)
        self._history = Shelf(home / "ledger" / "history", merges=False)
        self._entries = Shelf(self.stream / "entries")
        self._verdicts = Shelf(self.stream / "verdicts")

    def add_history(self, entries: Entries) -> None:
        self._history.append(entries.table())

    def history(self, since_s: float = -math.inf, until_s: float = math.inf) -> Entries:
        """In time order. Of a row that was trained on twice, the later copy counts."""
        parts = self._parts(self._history.read(since_s, until_s))
        return parts[0] if len(parts) == 1 else Entries.merged(parts)

    def entries(self, since_s: float = -math.inf, until_s: float = math.inf) -> Entries:
        """The stream's latest rows, in order of arrival, repeats included."""
        return Entries.concat(self._parts(self._entries.read(since_s, until_s, MAX_READ_ROWS)))

    def all_entries(self) -> Iterator[Entries]:
        """All the stream's rows, a batch at a time."""
        return map(Entries.from_table, self._entries.batches())

    def all_verdicts(self) -> Iterator[Verdicts]:
        return map(Verdicts.from_table, self._verdicts.batches())

    def progress(self) -> Progress:
        path = self.stream / "progress.json"
        try:
            return msgspec.json.decode(path.read_bytes(), type=Progress)
        except FileNotFoundError:
            return Progress()
        except ValueError:
            raise _damaged(path) from None

    def save_progress(self, progress: Progress) -> None:
        write_atomically(self.stream / "progress.json", msgspec.json.encode(progress))

    def append_entries(self, entries: Entries) -> None:
        self._entries.append(entries.table())

    def append_tables(self, entries: list[pa.Table], verdicts: list[pa.Table]) -> None:
        """Rows that were gathered as tables, which take far less memory."""
        for shelf, tables in (self._entries, entries), (self._verdicts, verdicts):
            if tables:
                shelf.append(pa.concat_tables(tables))

    def expire(self, before_s: float) -> None:
        self._entries.expire(before_s)
        self._verdicts.expire(before_s)

    def mark_injected_drift(self) -> None:
        self.stream.mkdir(parents=True, exist_ok=True)
        (self.stream / "injected-drift").touch()

    def has_injected_drift(self) -> bool:
        return (self.stream / "injected-drift").exists()

    def _parts(self, tables: Iterator[pa.Table]) -> list[Entries]:
        # It imports numba, which a command that only needs the ledger's folder can do without.
        from models.features import feature_names

        return [*map(Entries.from_table, tables)] or [Entries.none(len(feature_names(self.schema)))]


def _in_batches(paths: Iterable[Path]) -> Iterator[pa.Table]:
    """Small files come together, and large ones in pieces."""
    batches, rows = list[pa.RecordBatch](), 0
    for path in paths:
        try:
            with pq.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
                for batch in file.iter_batches(BATCH_ROWS, use_threads=False):
                    if batches and (rows >= BATCH_ROWS or not _alike(batches[0], batch)):
                        yield pa.Table.from_batches(batches)
                        batches, rows = [], 0
                    batches.append(batch)
                    rows += len(batch)
        except pa.ArrowInvalid:
            raise _damaged(path) from None
    if rows:
        yield pa.Table.from_batches(batches)


def _alike(one: pa.RecordBatch, other: pa.RecordBatch) -> bool:
    """The metadata holds the format, which each table's reader checks."""
    return bool(one.schema.equals(other.schema, check_metadata=True))


def _damaged(path: Path) -> UserError:
    return UserError(f"{path} is damaged. Restore it from a backup, or delete it to do without.")


def stream_folder(home: Path, prefix: str) -> Path:
    return home / "ledger" / "stream" / prefix


def clear_stream(home: Path, prefix: str) -> None:
    """Forget what the stream added. History stays."""
    if (folder := stream_folder(home, prefix)).exists():
        shutil.rmtree(folder)
