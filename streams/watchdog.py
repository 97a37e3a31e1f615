"""Health means progress: a service that makes none ends itself, so that it is started afresh."""

import logging
import os
from collections.abc import Callable, Mapping
from threading import Event, Thread
from typing import Self

from confluent_kafka import KafkaException

from streams import topics
from streams.kafka import TIMEOUT_S, Kafka
from streams.topics import Place

log = logging.getLogger(__name__)
STALL_S = 60.0
CHECKS = 12
"""A stall is counted in checks and not in time, so that a pause of the whole process is none."""
BUSY_WEIGHT = 0.1
"""A partition that waits while others move may only be waiting for its turn."""
Positions = Mapping[Place, int]


class Stalls:
    """Counts the checks through which each partition had lag and stayed where it was."""

    def __init__(self) -> None:
        self._positions: Positions = {}
        self._checks: dict[Place, float] = {}

    def check(self, positions: Positions, ends: Positions) -> Place | None:
        """A partition that has stalled, if there is one."""
        weight = 1 if positions == self._positions else BUSY_WEIGHT
        self._checks = {
            place: self._checks.get(place, 0) + weight
            for place, offset in positions.items()
            if self._positions.get(place) == offset < ends[place]
        }
        self._positions = positions
        return next((place for place, checks in self._checks.items() if checks >= CHECKS), None)


class Watchdog:
    """Its threads are its own, since the service's may be the one that hangs.

    `positions` gives the offsets that the service reads next. `silence` says what it means when
    the service does not call `beat`.
    """

    def __init__(self, kafka: Kafka, positions: Callable[[], Positions], silence: str) -> None:
        self._kafka, self._positions, self._silence = kafka, positions, silence
        self._silent_checks = 0
        self._over = Event()

    def __enter__(self) -> Self:
        for watch in (self._watch_beats, self._watch_lag):
            Thread(target=watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()

    def beat(self) -> None:
        self._silent_checks = 0

    def _watch_beats(self) -> None:
        while not self._over.wait(STALL_S / CHECKS):
            self._silent_checks += 1
            if self._silent_checks > CHECKS:
                self._end(self._silence)

    def _watch_lag(self) -> None:
        stalls, unanswered_s = Stalls(), 0.0
        while not self._over.wait(STALL_S / CHECKS):
            if not (positions := dict(self._positions())):
                continue
            try:
                ends = topics.offsets(self._kafka, list(positions), committed=True)
            except KafkaException as error:
                if (unanswered_s := unanswered_s + TIMEOUT_S) >= STALL_S:
                    self._end(f"had no answer from Kafka ({error.args[0].str()})")
                continue
            unanswered_s = 0.0
            if place := stalls.check(positions, ends):
                self._end(f"had lag and made no progress on {place[0]} partition {place[1]}")

    def _end(self, ailment: str) -> None:
        if not self._over.is_set():
            log.error(
                "Error: The service has %s for %.0f s, so it ends. Nothing is lost. Check that "
                "Kafka runs at %s. `fraudstream up` starts the service again.",
                ailment,
                STALL_S,
                self._kafka.address,
            )
            os._exit(1)
