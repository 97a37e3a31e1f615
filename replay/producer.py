"""Sending transactions in time order, at a pace, with their labels behind them."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterable

import numpy as np

from models.schema import Schema
from models.transactions import Dataset, Transactions
from replay.labels import Labelling
from replay.resume import Bookmark
from streams import topics
from streams.kafka import Kafka, Sender, produce_all
from streams.label_codec import encode_labels
from streams.partitioning import card_partitions
from streams.transaction_codec import TransactionCodec
from training.entries import Verdicts

STEP_ROWS = 4096
MARK_EVERY_S = 2.0


class Replay:
    """`speed` is event time over wall time. It may be infinite, or else change on the way."""

    def __init__(
        self, kafka: Kafka, schema: Schema, labelling: Labelling, speed: float, bookmark: Bookmark
    ) -> None:
        self._names, self._schema, self._labelling = kafka.names, schema, labelling
        self.speed, self._bookmark = speed, bookmark
        self._codec, self._sender = TransactionCodec(schema), Sender(kafka)
        self._partitions = topics.partition_counts(kafka)[kafka.names.transactions]
        self._labels: deque[Verdicts] = deque()
        self._clock: tuple[float, float] | None = None
        self.transactions = self.labels = 0

    def run(self, batches: Iterable[Dataset], progress: Callable[[int], None]) -> None:
        """Returns once the cluster holds every message. `progress` is told the rows done."""
        mark, done, marked_at = self._bookmark, 0, time.monotonic()
        resume_rows, resume_s, delivered = mark.rows, mark.time_s, mark.delivered()
        for dataset in batches:
            verdicts = self._labelling.verdicts(dataset)
            self._labels.append(verdicts[int(verdicts.time.searchsorted(resume_s)) :])
            batch, at = dataset.transactions, max(0, resume_rows - done)
            while at < len(batch):
                now_s = self._wait_for(float(batch.time[at]))
                end = min(int(batch.time.searchsorted(now_s, "right")), at + STEP_ROWS)
                step, at = batch[at:end], end
                reached_s, passing = float(step.time[-1]), False
                if delivered:
                    unsent = np.array([key not in delivered for key in step.id.tolist()])
                    delivered.difference_update(step.id.tolist())
                    passing, step = not unsent.all(), step[unsent]
                self._send(step)
                self._send_labels(reached_s)
                progress(done + at)
                # A mark among the rows delivered before would hide the rest of them.
                if not passing and time.monotonic() > marked_at + MARK_EVERY_S:
                    self._sender.flush()
                    mark.advance(done + at, reached_s)
                    marked_at = time.monotonic()
            done += len(batch)
        # The labels that are left go now. Each carries its own time, and waits for it.
        self._send_labels(math.inf)
        self._sender.flush()
        mark.finish()

    def _wait_for(self, time_s: float) -> float:
        """Sleep until the event time has come. Returns what it is then."""
        if math.isinf(self.speed):
            return math.inf
        wall_s, now_s = self._clock or (time.monotonic(), time_s)
        while True:
            elapsed_s = time.monotonic() - wall_s
            self._clock = wall_s, now_s = wall_s + elapsed_s, now_s + elapsed_s * self.speed
            if now_s >= time_s:
                return now_s
            self._send_labels(now_s)
            time.sleep(min(max((time_s - now_s) / self.speed, 0.002), 0.2))

    def _send(self, batch: Transactions) -> None:
        keys = None
        if self._schema.card:
            keys = [card.encode() or None for card in batch.card.tolist()]
        partitions = card_partitions(batch.card, self._partitions).tolist()
        values = self._codec.encode(batch)
        produce_all(self._sender.producer, self._names.transactions, values, keys, partitions)
        self.transactions += len(batch)

    def _send_labels(self, until_s: float) -> None:
        while self._labels:
            verdicts = self._labels.popleft()
            due = int(verdicts.time.searchsorted(until_s, "right"))
            if due:
                values = encode_labels(self._schema, verdicts[:due])
                produce_all(self._sender.producer, self._names.labels, values)
                self.labels += due
            if due < len(verdicts):
                self._labels.appendleft(verdicts[due:])
                break
        self._sender.check()
