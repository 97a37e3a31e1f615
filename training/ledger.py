"""The ledger on disk: Parquet files of training history, decided transactions and verdicts.

ledger/history/*.parquet                what `train` stored
ledger/stream/PREFIX/entries/*.parquet  what the scorers decided
ledger/stream/PREFIX/verdicts/*.parquet what the labels topic said
"""

import math
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from models.atomic import locked, replacing, write_atomically
from models.errors import UserError
from models.features import feature_names
from models.schema import Schema
from training.entries import Entries, Verdicts

MERGE_FILES = 16
MAX_MERGED_ROWS = 500_000
MAX_READ_ROWS = 5_000_000
"""How many of the stream's latest rows are read at once, to retrain or to refill windows."""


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

    def append(self, table: pa.Table) -> None:
        with locked(self._folder / ".append.lock"):
            number = max((last for _, last, _ in self._files()), default=0) + 1
            self._write(number, number, table)
            while self._merges and self._merge():
                pass
            self._sweep()

    def _sweep(self) -> None:
        """Delete files that were merged, and those that a crash cut short."""
        live = {path for _, _, path in self._files()}
        if dead := [
            path for path in self._folder.glob("*[0-9]-[0-9]*.parquet*") if path not in live
        ]:
            self._delete(dead)

    def _merge(self) -> bool:
        """Merge the newest small files, if there are enough of a size."""
        files = self._files()[-MERGE_FILES:]
        if len(files) < MERGE_FILES or len({last - first for first, last, _ in files}) > 1:
            return False
        paths = [path for _, _, path in files]
        if sum(pq.read_metadata(path).num_rows for path in paths) > MAX_MERGED_ROWS:
            return False
        self._write(files[0][0], files[-1][1], pa.concat_tables(map(pq.read_table, paths)))
        return True

    def expire(self, before_s: float) -> None:
        """Delete the oldest files, as far as all their rows are older than the time."""
        for _, _, path in self._files()[:-1]:
            times = pq.read_table(path, columns=["time"])["time"].to_numpy()
            # A stray time must not keep a file, and all those after it, for ever.
            if np.quantile(times, 0.999, method="lower") >= before_s:
                return
            if not self._delete([path]):
                return

    def _files(self) -> list[tuple[int, int, Path]]:
        paths = self._folder.glob("[0-9]*-[0-9]*.parquet")
        found = [(int(path.stem[:10]), int(path.stem[11:]), path) for path in paths]
        files: list[tuple[int, int, Path]] = []
        for first, last, path in sorted(found, key=lambda file: (file[0], -file[1])):
            if not files or last > files[-1][1]:
                files.append((first, last, path))
        return files

    def _write(self, first: int, last: int, table: pa.Table) -> None:
        with replacing(self._folder / f"{first:010}-{last:010}.parquet") as temporary:
            dictionary = [name for name in ("model",) if name in table.column_names]
            pq.write_table(table, temporary, use_dictionary=dictionary, write_statistics=["time"])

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
        """All the stream's rows, a file at a time."""
        return map(Entries.from_table, self._entries.read())

    def all_verdicts(self) -> Iterator[Verdicts]:
        return map(Verdicts.from_table, self._verdicts.read())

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

    def append_verdicts(self, verdicts: Verdicts) -> None:
        self._verdicts.append(verdicts.table())

    def expire(self, before_s: float) -> None:
        self._entries.expire(before_s)
        self._verdicts.expire(before_s)

    def mark_injected_drift(self) -> None:
        self.stream.mkdir(parents=True, exist_ok=True)
        (self.stream / "injected-drift").touch()

    def has_injected_drift(self) -> bool:
        return (self.stream / "injected-drift").exists()

    def _parts(self, tables: Iterator[pa.Table]) -> list[Entries]:
        return [*map(Entries.from_table, tables)] or [Entries.none(len(feature_names(self.schema)))]


def _damaged(path: Path) -> UserError:
    return UserError(f"{path} is damaged. Restore it from a backup, or delete it to do without.")


def stream_folder(home: Path, prefix: str) -> Path:
    return home / "ledger" / "stream" / prefix


def clear_stream(home: Path, prefix: str) -> None:
    """Forget what the stream added. History stays."""
    if (folder := stream_folder(home, prefix)).exists():
        shutil.rmtree(folder)
