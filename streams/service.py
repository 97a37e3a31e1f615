"""What every service is given: its Kafka, its home, and word of when to stop."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import TypeVar

from models.atomic import is_locked, locked
from models.errors import UserError
from models.manifest import Manifest
from models.store import Store
from streams.kafka import Kafka
from streams.locks import lock_path
from streams.provisioning import provision
from streams.watchdog import Positions, Watchdog
from training.ledger import Ledger
from training.policy import Policy

log = logging.getLogger(__name__)
T = TypeVar("T")


class Stopped(Exception):
    """The service was told to stop while it waited for something."""


@dataclass
class Service:
    kafka: Kafka
    home: Path
    policy: Policy
    partitions: int | None
    heartbeat: Path | None = None
    stop: Event = field(default_factory=Event)
    paused: bool = False
    """It stopped for a reset, and should start afresh when that is over."""
    _beaten_at: float = 0.0
    _checked_at: float = 0.0
    _watchdog: Watchdog | None = None

    @property
    def store(self) -> Store:
        return Store(self.home)

    @property
    def stopping(self) -> bool:
        if time.monotonic() > self._checked_at + 0.2:
            self._checked_at = time.monotonic()
            self.paused = self.paused or is_locked(self._lock("reset"))
        return self.paused or self.stop.is_set()

    def beat(self) -> None:
        """Say that the service is healthy."""
        if self._watchdog:
            self._watchdog.beat()
        if self.heartbeat and time.monotonic() > self._beaten_at + 1:
            self._beaten_at = time.monotonic()
            self.heartbeat.touch()

    @contextmanager
    def watched(
        self, positions: Callable[[], Positions], silence: str = "been stuck"
    ) -> Iterator[None]:
        """End the process if `beat` stops, or if the offsets to read next lag and stand still."""
        with Watchdog(self.kafka, positions, silence) as self._watchdog:
            yield

    def await_model(self) -> tuple[Manifest, Ledger]:
        """Wait for the home's first model, whose schema shapes the topics and the ledger."""
        manifest = self.await_serving(self.store.manifest)
        provision(self.kafka, self.home, self.partitions)
        return manifest, Ledger(self.home, self.kafka.names.prefix, manifest.schema)

    def await_serving(self, load: Callable[[str], T]) -> T:
        """Load the active version or, if it is damaged, the latest sound one that served before."""
        said = ""
        while True:
            try:
                return self.store.load_serving(load)
            except UserError as error:
                if str(error) != said:
                    log.warning("Waiting, and consuming nothing. %s", said := str(error))
            self._idle()

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Wait out a reset, and keep the next from starting until the service has stopped."""
        with ExitStack() as stack:
            with locked(self._lock("reset"), shared=True):
                stack.enter_context(locked(self._lock("services"), shared=True))
            yield

    @contextmanager
    def alone(self, name: str) -> Iterator[None]:
        """Stand by while another service of this kind runs on the home."""
        with ExitStack() as stack:
            for attempt in range(2**62):
                try:
                    stack.enter_context(locked(self._lock(name), wait=False))
                    break
                except BlockingIOError:
                    if attempt == 5:
                        log.info("Another %s runs on this home. Standing by.", name)
                    self._idle()
            yield

    def _idle(self) -> None:
        self.beat()
        self.stop.wait(0.2)
        if self.stopping:
            raise Stopped

    def _lock(self, name: str) -> Path:
        return lock_path(self.home, self.kafka.names.prefix, name)
