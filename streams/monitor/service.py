"""The monitor: it writes the ledger, and publishes what the watch finds."""

import logging
import math
import time
from collections import defaultdict

from models.arrays import Records
from models.errors import UserError
from models.manifest import Manifest
from streams import topics
from streams.internal_messages import pack_risk, unpack_entries
from streams.kafka import Sender
from streams.label_codec import decode_labels
from streams.messages import DeadLetter, encode
from streams.monitor.backlog import Backlog
from streams.monitor.clock import Clock
from streams.monitor.unread import unread_from
from streams.monitor.watch import Findings, Watch
from streams.reader import Reader, Record
from streams.service import Service
from training.entries import Entries, Verdicts
from training.ledger import Progress

log = logging.getLogger(__name__)
SAVE_EVERY_S = 1.0
GATHER_S = 0.05
"""A step has a fixed cost, so messages are left to gather for this long."""
RISK_LOG_ROWS = 1_000_000
KEEP_FEATURES_S = 600.0
"""Features are deleted from Kafka once they have been in the ledger for this long."""


class Monitor:
    def __init__(self, service: Service) -> None:
        self._service, self._kafka, self._names = service, service.kafka, service.kafka.names
        champion, self._ledger = service.await_model()
        progress = self._ledger.progress()
        self._trained_s = champion.data.last_s
        """The time of a label that has none and comes before any transaction has set the clock."""
        start_s = -math.inf if progress.clock_s is None else progress.clock_s
        self._champion = champion
        self._watch = Watch(champion, self._ledger.history(), service.policy, self._manifest)
        self._replay_ledger(start_s)

        self._features = topics.places(self._kafka, self._names.features)
        self._clock = Clock(len(self._features), start_s, champion.data.last_s)
        self._backlog = Backlog(self._kafka)
        self._sender = Sender(self._kafka)
        with Reader.of(self._kafka, self._names.drift) as reader:
            self._published = {record.value for record in reader.to_end()}
        self._feature_reader = self._reader(self._features, progress)
        self._label_reader = self._reader(topics.places(self._kafka, self._names.labels), progress)
        self._entries: list[Entries] = []
        self._verdicts: list[Verdicts] = []
        self._saved, self._saved_at = progress, time.monotonic()
        self._risk_rows, self._risk_snapshot_offset = 0, 0
        self._heard_s = -math.inf
        self._trimmable: dict[topics.Place, int] = {}
        self._trimmed_at = -math.inf
        if progress.clock_s is not None:
            # A crash may have come between a label's reaching the ledger and its risk going out.
            self._publish_risk_snapshot()

    def run(self) -> None:
        log.info("Watching for drift.")
        with self._feature_reader, self._label_reader, self._service.watched(self._positions):
            while not self._service.stopping:
                self._step()
                self._service.beat()
            self._save()
        self._backlog.close()

    def _positions(self) -> dict[topics.Place, int]:
        return self._feature_reader.positions | self._label_reader.positions

    def _manifest(self, name: str) -> Manifest:
        """The ledger names versions for good, but one may be damaged or deleted later."""
        try:
            return self._service.store.manifest(name)
        except UserError as error:
            log.warning("Judging %s by the figures of %s. %s", name, self._champion.name, error)
            return self._champion

    def _step(self) -> None:
        if self._feature_reader.caught_up and self._label_reader.caught_up:
            time.sleep(GATHER_S)
        self._take(self._feature_reader.poll(0.01, limit=256))
        behind = {place[1] for place in self._features if self._feature_reader.is_behind(place)}
        behind |= self._backlog.waiting(time.monotonic())
        self._hear_until(self._clock.tick(time.monotonic(), behind))
        findings = self._watch.advance(self._clock.now_s)
        self._publish_risk(findings.risk)
        if findings.events or findings.requests or time.monotonic() > self._saved_at + SAVE_EVERY_S:
            self._save(findings)

    def _take(self, records: list[Record]) -> None:
        by_partition = defaultdict(list)
        for record in records:
            by_partition[record.partition].append(record.value)
        parts = []
        for partition, values in by_partition.items():
            parts.append(unpack_entries(values))
            self._clock.see(partition, parts[-1].time, time.monotonic())
        if parts:
            self._entries.append(Entries.concat(parts))
            self._watch.take(self._entries[-1])

    def _hear_until(self, clock_s: float) -> None:
        """Read labels past the clock or to their end, or a backlog would look like no labels."""
        self._hear(self._label_reader.poll(0.001))
        while not (
            self._label_reader.caught_up or self._heard_s > clock_s or self._service.stopping
        ):
            self._hear(self._label_reader.poll(0.05))
            self._service.beat()

    def _hear(self, records: list[Record]) -> None:
        values = [record.value for record in records]
        verdicts, faults = decode_labels(
            self._ledger.schema,
            values,
            self._clock.now_s if math.isfinite(self._clock.now_s) else self._trained_s,
            time.time(),
        )
        for place, reason in faults.items():
            self._sender.send(
                self._names.dead_letters, encode(DeadLetter(*records[place][:3], reason))
            )
        if len(verdicts):
            self._verdicts.append(verdicts)
            self._watch.hear(verdicts)
            self._heard_s = float(verdicts.time[-16:].min())

    def _save(self, findings: Findings | None = None) -> None:
        # 1. The ledger, so that a trainer finds the rows that a request is about.
        if self._entries:
            self._ledger.append_entries(Entries.concat(self._entries))
            self._ledger.expire(self._watch.expired_before_s)
        if self._verdicts:
            self._ledger.append_verdicts(Verdicts.concat(self._verdicts))
        self._entries, self._verdicts = [], []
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
        self._kafka.send(self._names.risk, pack_risk(snapshot))
        topics.trim(self._kafka, {place: self._risk_snapshot_offset})
        self._risk_rows, self._risk_snapshot_offset = -2 * len(snapshot), end

    def _replay_ledger(self, until_s: float) -> None:
        verdicts = self._ledger.all_verdicts()
        heard_s = -math.inf
        for entries in self._ledger.all_entries():
            while heard_s <= entries.time.max() and (part := next(verdicts, None)) is not None:
                self._watch.hear(part)
                heard_s = part.time.min()
            self._watch.advance(min(until_s, entries.time.min()))
            self._watch.take(entries)
            self._service.beat()
        for part in verdicts:
            self._watch.hear(part)
        self._watch.advance(until_s)

    def _reader(self, where: list[topics.Place], progress: Progress) -> Reader:
        return Reader(self._kafka, unread_from(self._kafka, where, progress))


def run(service: Service) -> None:
    with service.alone("monitor"):
        Monitor(service).run()
