"""The services that run on a home: a file each, locked while it lives and touched while it works.

The files are in the format of Prometheus's file-based discovery.
"""

import logging
import os
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

import msgspec

from models.atomic import is_locked, locked

log = logging.getLogger(__name__)
SERVICES = ("scorer", "monitor", "trainer", "dashboard")
STALLED_AFTER_S = 30.0
_NEVER = (0, 0)


class _Target(msgspec.Struct):
    targets: tuple[str]
    labels: dict[str, str]


class Member(msgspec.Struct):
    service: str
    state: str
    """starting, healthy or stalled."""
    host: str
    pid: int
    metrics: str
    url: str | None


class Presence:
    def __init__(self, path: Path) -> None:
        self._path, self._beaten_at = path, 0.0

    def beat(self) -> None:
        if time.time() > self._beaten_at + 1 or time.time() < self._beaten_at:
            self._beaten_at = time.time()
            with suppress(OSError):
                os.utime(self._path)

    @property
    def state(self) -> str:
        return _state(self._beaten_at)


@contextmanager
def present(
    home: Path, prefix: str, service: str, metrics: str, url: str | None
) -> Iterator[Presence]:
    members(home, prefix)
    path = _folder(home, prefix) / f"{service}-{uuid4().hex[:8]}.json"
    labels = {"service": service, "prefix": prefix, "__meta_host": socket.gethostname()}
    labels |= {"__meta_pid": str(os.getpid()), "__meta_url": url or ""}
    # It is locked before it has its name, or another process could sweep it away as dead.
    draft = path.with_suffix(".draft")
    with ExitStack() as held:
        try:
            held.enter_context(locked(draft))
            held.callback(draft.unlink, missing_ok=True)
            draft.write_bytes(msgspec.json.encode([_Target((metrics,), labels)]))
            os.utime(draft, _NEVER)
            held.callback(draft.rename(path).unlink, missing_ok=True)
        except OSError as error:  # A full disk is no reason not to score.
            log.warning("`status` will not show this %s: %s.", service, error.strerror)
        yield Presence(path)


def members(home: Path, prefix: str) -> list[Member]:
    """Those that live. The files of the dead are removed."""
    found = []
    for path in sorted(_folder(home, prefix).glob("*.json")):
        with suppress(OSError):
            if not is_locked(path):
                path.unlink()
                continue
            [entry] = msgspec.json.decode(path.read_bytes(), type=list[_Target])
            labels = entry.labels
            found.append(
                Member(
                    labels["service"],
                    _state(path.stat().st_mtime),
                    labels["__meta_host"],
                    int(labels["__meta_pid"]),
                    f"http://{entry.targets[0]}/metrics",
                    labels["__meta_url"] or None,
                )
            )
    return found


def _state(beaten_at: float) -> str:
    if not beaten_at:
        return "starting"
    return "healthy" if time.time() - beaten_at < STALLED_AFTER_S else "stalled"


def _folder(home: Path, prefix: str) -> Path:
    return home / "run" / f"{prefix}.services"
