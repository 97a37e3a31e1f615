"""The threads that keep the page's data fresh. While no page is open, they all but sleep."""

import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from threading import Event, Thread
from typing import Any

import msgspec
import pyarrow as pa
from confluent_kafka import KafkaException
from prometheus_client import Gauge

from fraudstream.dashboard.alert_queue import MAX_ALERTS, AlertQueue
from fraudstream.dashboard.quality import latest_verdicts, quality
from fraudstream.flow import Flow, Reading, latency_summary
from fraudstream.ledger_queries import LedgerQueries
from models.errors import UserError
from streams import topics
from streams.messages import DriftEvent
from streams.reader import Reader
from streams.service import Service
from training.ledger import Ledger

log = logging.getLogger(__name__)
WATCHED_S = 5.0
"""A page counts as open for this long after its last request."""
IDLE_EVERY_S = 10.0
BEHIND_S = 10.0
HISTORY_S = 900.0
LATENCY_WINDOW_S = 60.0
LEDGER_CPU_SHARE = 0.05
_LAG = Gauge("fraudstream_lag", "Offsets of the input that no scorer has committed yet.")
_SCORED = Gauge("fraudstream_scored_offsets", "The sum of the scorers' committed offsets.")


class Watchers:
    def __init__(self, service: Service) -> None:
        self._service, self._kafka = service, service.kafka
        self.queue = AlertQueue()
        self.queries = LedgerQueries(service.home, self._kafka.names.prefix)
        self.points: deque[tuple[float, float, int, float | None]] = deque()
        """Wall time, transactions a second, lag, and a sample of latency."""
        self.latency: dict[str, float] | None = None
        self.drift: deque[tuple[int, DriftEvent]] = deque(maxlen=200)
        """Each with its Kafka timestamp."""
        self.quality: dict[str, Any] | None = None
        self.read: set[str] = set()
        """The sources that were read through at least once."""
        self.problems: dict[str, str] = {}
        self._asked_at = -WATCHED_S
        self._wakers: list[Event] = []
        self._reading: Reading | None = None
        self._samples: deque[tuple[float, tuple[float, int]]] = deque(maxlen=100)
        self._reader: Reader | None = None
        self._level_at = 0.0
        self._positions: dict[topics.Place, int] = {}
        self._ledger_state: object = None
        self._warm = False

    def start(self) -> None:
        steps = {"flow": self._sample, "alerts": self._follow, "ledger": self._judge}
        for name, step in steps.items():
            self._wakers.append(waker := Event())
            Thread(target=self._repeat, args=(name, step, waker), daemon=True).start()

    def note_request(self) -> None:
        was_watched, self._asked_at = self._watched, time.monotonic()
        for waker in () if was_watched else self._wakers:
            waker.set()

    @property
    def _watched(self) -> bool:
        return time.monotonic() < self._asked_at + WATCHED_S

    def _repeat(self, name: str, step: Callable[[], float], waker: Event) -> None:
        """A step returns how long to rest after it."""
        while True:
            try:
                rest_s = step()
                self.problems.pop(name, None)
            except Exception as error:
                rest_s, problem = 2.0, str(error)
                if isinstance(error, KafkaException):
                    problem = f"Kafka does not answer: {error.args[0].str()}."
                if name not in self.problems:
                    known = isinstance(error, KafkaException | UserError | OSError)
                    log.warning("Cannot read the %s. %s", name, problem, exc_info=not known)
                self.problems[name] = problem
            time.sleep(rest_s)
            if not self._watched:
                waker.wait(IDLE_EVERY_S)
            waker.clear()

    @cached_property
    def _flow(self) -> Flow:
        return Flow(self._kafka)

    def _sample(self) -> float:
        before, now = self._reading, self._flow.read()
        self._reading = now
        _LAG.set(now.lag)
        _SCORED.set(now.scored)
        if before is None:
            return 0.5
        rate = now.rate_since(before)
        sample = self._flow.sample_latency_ms(0.5) if rate and self._watched else None
        if sample:
            self._samples.append((now.at, sample))
        recent = [each for at, each in self._samples if at > now.at - LATENCY_WINDOW_S]
        self.latency = latency_summary(recent)
        self.points.append((now.at, rate, now.lag, sample[0] if sample else None))
        while self.points[0][0] < now.at - HISTORY_S:
            self.points.popleft()
        return min(max(now.at + 1 - time.time(), 0.1), 1)

    def _follow(self) -> float:
        # In a flood, a new reader skips ahead to the latest alerts.
        if self._reader and not (self._watched and time.monotonic() < self._level_at + BEHIND_S):
            self._reader.__exit__()
            self._reader = None
        if not self._watched:
            return 0
        if self._reader is None:
            self._reader, self._level_at = Reader(self._kafka, self._starts()), time.monotonic()
            self._positions = self._reader.positions
        reader, names = self._reader, self._kafka.names
        records = reader.poll(0.3)
        self.queue.add(record.value for record in records if record.topic == names.alerts)
        for record in (record for record in records if record.topic == names.drift):
            with suppress(ValueError):
                event = msgspec.json.decode(record.value, type=DriftEvent)
                self.drift.append((record.timestamp_ms, event))
        if reader.caught_up:
            self.read.add("alerts")
            self._level_at = time.monotonic()
        return 0.3 if "alerts" in self.read else 0.02

    def _starts(self) -> dict[topics.Place, int]:
        """Go on from the last visit, but skip what the queue has no room for."""
        where = topics.places(self._kafka, self._kafka.names.alerts, self._kafka.names.drift)
        firsts = topics.offsets(self._kafka, where, earliest=True)
        ends, seen = topics.offsets(self._kafka, where, committed=True), self._positions
        # An alert may take two offsets: its own, and its transaction's marker.
        return {p: max(firsts[p], ends[p] - 2 * MAX_ALERTS, seen.get(p, 0)) for p in where}

    def _judge(self) -> float:
        service, started = self._service, time.thread_time()
        if not self._watched:
            self.read.discard("ledger")
            return 0
        if service.store.active():
            champion = service.store.champion()
            progress = Ledger(service.home, self._kafka.names.prefix, champion.schema).progress()
            state = progress, champion.name, len(queued := self.queue.ids()), queued[-1:]
            if state != self._ledger_state and (clock_s := progress.clock_s) is not None:
                telling = self.queries.telling_ids()
                wanted = pa.concat_arrays([telling, pa.array(queued, pa.string())])
                verdicts = self.queries.verdicts(wanted)
                self.queue.learn(latest_verdicts(verdicts, clock_s) if verdicts else {})
                if verdicts and (entries := self.queries.entries(telling)):
                    manifest = cache(service.store.manifest)
                    self.quality = quality(
                        entries, verdicts, clock_s, champion, manifest, service.policy
                    )
            self._ledger_state = state
        # The first pass also pays for loading compiled code.
        share = LEDGER_CPU_SHARE if self._warm else 1
        self._warm = self.quality is not None
        self.read.add("ledger")
        return max(1.0, (time.thread_time() - started) / share)
