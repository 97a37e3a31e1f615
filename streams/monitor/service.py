"""The monitor: it writes the ledger, and publishes what the watch finds."""

import gc
import logging
import math
import time
from collections import defaultdict

import pyarrow as pa

from models.arrays import Records
from models.errors import UserError
from models.manifest import Manifest
from streams import topics
from streams.internal_messages import pack_risk, unpack_table
from streams.kafka import Sender
from streams.messages import encode
from streams.monitor.backlog import Backlog
from streams.monitor.clock import Clock
from streams.monitor.label_feed import BATCH_ROWS, LabelFeed
from streams.monitor.leads import AHEAD_ROWS, Leads
from streams.monitor.recollection import recollect
from streams.monitor.unread import unread_from
from streams.monitor.watch import Findings, Watch
from streams.reader import Reader
from streams.service import Service
from training.entries import Entries
from training.ledger import Progress

log = logging.getLogger(__name__)
SAVE_EVERY_S = 1.0
GATHER_S = 0.05
"""A step has a fixed cost, so messages are left to gather for this long."""
BUSY_BYTES, STEP_BYTES, SAVE_BYTES = 1 << 19, 1 << 20, 1 << 22
"""Of features: what is worth a step at once, what ends a step, and what is worth a file."""
POLL_MESSAGES = 4
"""A message may hold half a step."""
BACKLOG_S = 1.0
"""A backlog is over once it has not shown for this long."""
FETCHING = {
    "queued.max.messages.kbytes": 2048,
    "fetch.queue.backoff.ms": 1,
    "fetch.max.bytes": 2 * STEP_BYTES,
    # The broker gathers the scorers' small commits, which spares it and us most fetches.
    "fetch.min.bytes": BUSY_BYTES,
    "fetch.wait.max.ms": round(1000 * GATHER_S),
}
RISK_LOG_ROWS = 1_000_000
KEEP_FEATURES_S = 600.0
"""Features are deleted from Kafka once they have been in the ledger for this long."""


class Monitor:
    def __init__(self, service: Service) -> None:
        self._service, self._kafka, self._names = service, service.kafka, service.kafka.names
        champion, self._ledger = service.await_model()
        progress = self._ledger.progress()
        start_s = -math.inf if progress.clock_s is None else progress.clock_s
        self._champion = champion
        self._watch = Watch(champion, self._ledger.history(), service.policy, self._manifest)
        recollect(self._watch, self._ledger, start_s, service.beat)

        self._features = topics.places(self._kafka, self._names.features)
        self._clock = Clock(len(self._features), start_s, champion.data.last_s)
        self._backlog, self._leads = Backlog(self._kafka), Leads(len(self._features))
        self._sender = Sender(self._kafka)
        with Reader.of(self._kafka, self._names.drift) as reader:
            self._published = {record.value for record in reader.to_end()}
        start = unread_from(self._kafka, self._features, progress)
        # Each fetch brings some of every partition, so that none gets far ahead.
        even = {"max.partition.fetch.bytes": max(2 * STEP_BYTES // len(start), 1 << 16)}
        self._feature_reader = Reader(self._kafka, start, **FETCHING, **even)
        start = unread_from(self._kafka, topics.places(self._kafka, self._names.labels), progress)
        self._labels = LabelFeed(
            self._kafka, start, champion.schema, self._sender, champion.data.last_s
        )
        self._labels_wait, self._backlog_at, self._busy_at = False, -math.inf, -math.inf
        self._entries: list[pa.Table] = []
        self._verdicts: list[pa.Table] = []
        self._unsaved_bytes = 0
        self._saved, self._saved_at = progress, time.monotonic()
        self._risk_rows, self._risk_snapshot_offset = 0, 0
        self._trimmable: dict[topics.Place, int] = {}
        self._trimmed_at = -math.inf
        if progress.clock_s is not None:
            # A crash may have come between a label's reaching the ledger and its risk going out.
            self._publish_risk_snapshot()

    def run(self) -> None:
        # Steps make many short-lived objects and no cycles, so collect seldom.
        gc.freeze()
        gc.set_threshold(50_000, 20, 20)
        log.info("Watching for drift.")
        with self._feature_reader, self._labels.reader, self._service.watched(self._awaited):
            while not self._service.stopping:
                self._step()
                self._service.beat()
            self._save()
        self._backlog.close()

    def _positions(self) -> dict[topics.Place, int]:
        return self._feature_reader.positions | self._labels.reader.positions

    def _awaited(self) -> dict[topics.Place, int]:
        """What is left in Kafka on purpose has not stalled."""
        positions = (
            self._feature_reader.positions.copy() if self._labels_wait else self._positions()
        )
        return {p: at for p, at in positions.items() if p not in self._feature_reader.held}

    def _manifest(self, name: str) -> Manifest:
        """The ledger names versions for good, but one may be damaged or deleted later."""
        try:
            return self._service.store.manifest(name)
        except UserError as error:
            log.warning("Judging %s by the figures of %s. %s", name, self._champion.name, error)
            return self._champion

    def _step(self) -> None:
        size = self._take_features()
        now = time.monotonic()
        unscored = self._backlog.waiting(now)
        behind = {place[1] for place in self._features if self._feature_reader.is_behind(place)}
        clock_s = self._clock.tick(now, behind | unscored)
        ahead = self._leads.too_long(clock_s)
        self._feature_reader.hold({(self._names.features, partition) for partition in ahead})
        if size >= BUSY_BYTES or unscored or ahead:
            self._backlog_at = now
        heard = self._hear(clock_s, backlog=now < self._backlog_at + BACKLOG_S)
        findings = self._watch.advance(clock_s)
        self._publish_risk(findings.risk)
        due = self._unsaved_bytes >= SAVE_BYTES or now > self._saved_at + SAVE_EVERY_S
        # The end of a burst is saved at once.
        due |= self._saved_at < self._busy_at + GATHER_S < now and not size
        if findings.events or findings.requests or due:
            self._save(findings)
        if size >= BUSY_BYTES or heard >= BATCH_ROWS:
            self._busy_at = time.monotonic()
        elif now > self._busy_at + GATHER_S:  # Until then, the next fetch is probably on its way.
            time.sleep(GATHER_S)

    def _take_features(self) -> int:
        """Returns how many bytes there were."""
        by_partition, size = defaultdict(list), 0
        while size < STEP_BYTES and (records := self._feature_reader.poll(0, POLL_MESSAGES)):
            for record in records:
                by_partition[record.partition].append(record.value)
                size += len(record.value)
        parts = []
        for partition, values in by_partition.items():
            parts.append(part := unpack_table(values))
            time_s = self._clock.see(partition, part["time"].to_numpy(), time.monotonic())
            self._leads.see(partition, time_s, len(part))
        if parts:
            self._entries.append(table := pa.concat_tables(parts).combine_chunks())
            self._watch.take(Entries.from_table(table))
        self._unsaved_bytes += size
        return size

    def _hear(self, clock_s: float, *, backlog: bool) -> int:
        """Labels that the clock has yet to reach stay in Kafka, while it is on its way there."""
        ahead = self._labels.is_past(clock_s) and self._watch.waiting_verdicts > AHEAD_ROWS
        self._labels_wait, heard = backlog and ahead, 0
        for verdicts in () if self._labels_wait else self._labels.until(clock_s):
            if len(verdicts):
                heard += len(verdicts)
                self._watch.hear(verdicts)
                self._verdicts.append(verdicts.table())
                self._unsaved_bytes += self._verdicts[-1].nbytes
            if self._unsaved_bytes >= 2 * SAVE_BYTES:
                self._save_rows()
            self._service.beat()
            if self._service.stopping:
                break
        return heard

    def _save_rows(self) -> None:
        self._ledger.append_tables(self._entries, self._verdicts)
        if self._entries:
            self._ledger.expire(self._watch.expired_before_s)
        self._entries, self._verdicts, self._unsaved_bytes = [], [], 0

    def _save(self, findings: Findings | None = None) -> None:
        # 1. The ledger, so that a trainer finds the rows that a request is about.
        self._save_rows()
        # 2. The messages. An event that went out just before a crash is not sent again.
        for event in findings.events if findings else ():
            if (message := encode(event)) not in self._published:
                self._sender.send(self._names.drift, message)
                names = ", ".join(dict.fromkeys(signal.name for signal in event.signals))
                log.info("Drift in %s at %s: %s.", event.kind, event.time, names)
        for request in findings.requests if findings else ():
            self._sender.send(self._names.retrain, encode(request))
        self._sender.flush()
        # 3. The place to go on from.
        now_s = self._clock.now_s
        offsets = [(*place, offset) for place, offset in self._positions().items()]
        clock_s = now_s if math.isfinite(now_s) else None
        progress = Progress(clock_s=clock_s, cluster=self._kafka.cluster_id, offsets=offsets)
        if progress != self._saved:
            self._ledger.save_progress(progress)
        self._saved, self._saved_at = progress, time.monotonic()
        if self._saved_at > self._trimmed_at + KEEP_FEATURES_S:
            if self._trimmable:
                topics.trim(self._kafka, self._trimmable)
            self._trimmable, self._trimmed_at = dict(self._feature_reader.positions), self._saved_at

    def _publish_risk(self, records: Records) -> None:
        for message in pack_risk(records):
            self._sender.send(self._names.risk, message)
        self._risk_rows += len(records)
        if self._risk_rows > RISK_LOG_ROWS:
            self._publish_risk_snapshot()

    def _publish_risk_snapshot(self) -> None:
        # The log since the previous snapshot stays, for scorers that are behind.
        self._sender.flush()
        place = (self._names.risk, 0)
        end = topics.offsets(self._kafka, [place])[place]
        snapshot = self._watch.risk_snapshot()
        for message in pack_risk(snapshot):
            self._sender.send(self._names.risk, message)
        self._sender.flush()
        topics.trim(self._kafka, {place: self._risk_snapshot_offset})
        self._risk_rows, self._risk_snapshot_offset = -2 * len(snapshot), end


def run(service: Service) -> None:
    with service.alone("monitor"):
        Monitor(service).run()
