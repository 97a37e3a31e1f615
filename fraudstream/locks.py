"""File locks. The system drops one when its last holder ends, so none is ever stale."""

import fcntl
from pathlib import Path
from typing import IO


def acquire(path: Path, wait: bool = False) -> IO[str] | None:
    """The open file, locked until it is closed, or None if it is locked and `wait` is off."""
    file = path.open("a")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        file.close()
        return None
    return file


def read_if_held(path: Path) -> str | None:
    """The text of a file that someone has locked, or else None."""
    try:
        with path.open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return file.read()
    except FileNotFoundError:
        pass
    return None
