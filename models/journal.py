"""Who changed which model version, and why. The models topic is a copy of this record."""

import getpass
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

import msgspec

from models.atomic import locked, sync, write_atomically

EventKind = Literal[
    "trained", "promoted", "rejected", "skipped", "failed", "rolled_back", "pinned", "unpinned"
]


class ModelEvent(msgspec.Struct, frozen=True):
    time: str | float | None
    """In the data's own terms. `at` is the wall clock."""
    event: EventKind
    model: str | None
    reason: str
    by: str
    at: str
    requests: tuple[str, ...] = ()
    """The ids of the retraining requests that this event answers."""


def wall_time() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def current_user() -> str:
    with suppress(KeyError, OSError):  # A container's user may have no name.
        return getpass.getuser()
    return "unknown"


class Journal:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._path = folder / "journal.jsonl"
        self._lock = folder / ".journal.lock"

    def record(
        self,
        time: str | float | None,
        event: EventKind,
        model: str | None,
        reason: str,
        by: str,
        requests: Sequence[str] = (),
    ) -> None:
        entry = ModelEvent(time, event, model, reason, by, wall_time(), tuple(requests))
        with locked(self._lock), self._path.open("ab") as file:
            # The leading newline keeps this entry apart from one that a crash cut short.
            file.write(b"\n" + msgspec.json.encode(entry))
        sync(self._path)

    def events(self, offset: int = 0) -> tuple[list[ModelEvent], int]:
        """The events from a byte offset on, and the offset after them."""
        if not self._path.exists():
            return [], 0
        with locked(self._lock, shared=True), self._path.open("rb") as file:
            file.seek(offset)
            lines, end = file.read().splitlines(), file.tell()
        events = []
        for line in lines:
            with suppress(ValueError):
                events.append(msgspec.json.decode(line, type=ModelEvent))
        return events, end

    def deliver(self, reader: str, send: Callable[[list[ModelEvent]], None]) -> None:
        """Pass on the events that this reader has not had."""
        cursor = self._folder / f".delivered.{reader}"
        with locked(self._folder / ".delivery.lock"):
            events, end = self.events(int(cursor.read_text()) if cursor.exists() else 0)
            if events:
                send(events)
                write_atomically(cursor, str(end).encode())
