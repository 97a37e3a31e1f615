"""The monitor's CPU time and memory, ledger included, on real Kafka and with no scorer.

    python benchmarks/monitor.py creditcard.csv --home /tmp/h --passes 10
    python benchmarks/monitor.py handbook.parquet --home /tmp/h --labels fraud

The home has been trained on the file's first part. The rest is scored once, and sent as scorers
would send it: first at a steady rate in commits of 5 ms, then as one backlog while the monitor is
paused. Last, the monitor starts again on that ledger.
"""

import json
import time
from dataclasses import replace
from pathlib import Path

import click
import numpy as np
import psutil
import pyarrow.parquet as pq
from live_run import Run, cpu_s, running

from fraudstream.context import Context
from fraudstream.inputs import tokens
from models.durations import DAY_S
from models.transactions import FRAUD, UNKNOWN
from models.version import Version
from replay.files import read
from streams import topics
from streams.internal_messages import pack_entries
from streams.kafka import Sender, produce, produce_all
from streams.label_codec import encode_labels
from streams.partitioning import card_partitions
from training.entries import Entries, Verdicts
from training.examples import prepare

COMMIT_S, BATCH_ROWS = 0.005, 10_000


def decided(context: Context, file: Path) -> Entries:
    """The file's rows past the champion's data, with their labels."""
    if not (kept := context.home / "benchmark-monitor.parquet").exists():
        version = Version.load(context.store, context.store.champion().name)
        manifest = version.manifest
        dataset = read(file, manifest.schema, tokens(context))
        later = np.flatnonzero(dataset.transactions.time > manifest.data.last_s)
        features = prepare(manifest.schema, dataset, manifest.label_delay_s).features[later]
        scores, rows = version.model.score(features), dataset[later]
        made = features.matrix, scores.fused, scores.alert, version.name
        entries = Entries.decided(manifest.schema, rows.transactions, *made)
        pq.write_table(replace(entries, label=rows.label).table(), kept)
    return Entries.from_table(pq.read_table(kept))


class Feed:
    def __init__(self, run: Run, fraud_only: bool) -> None:
        self._kafka, self._fraud_only = run.kafka, fraud_only
        self._champion, self._sender = run.context.store.champion(), Sender(run.kafka)
        self._ledger = run.context.ledger(self._champion.schema)
        self._features = topics.places(run.kafka, run.kafka.names.features)

    def send(self, rows: Entries) -> None:
        producer, names = self._sender.producer, self._kafka.names
        told = rows[rows.label == FRAUD] if self._fraud_only else rows
        verdicts = Verdicts(told.id, told.label == FRAUD, told.time + self._champion.label_delay_s)
        produce_all(producer, names.labels, encode_labels(self._champion.schema, verdicts))
        rows = replace(rows, label=np.full(len(rows), UNKNOWN, np.int8))
        partitions = card_partitions(rows.card, len(self._features))
        for partition in np.unique(partitions).tolist():
            for message in pack_entries(rows[partitions == partition]):
                produce(producer, names.features, message, partition=partition)

    def ends(self) -> set[tuple[str, int, int]]:
        self._sender.flush()
        ends = topics.offsets(self._kafka, [*self._features, (self._kafka.names.labels, 0)])
        return {(*place, end) for place, end in ends.items()}

    def saved(self) -> set[tuple[str, int, int]]:
        return set(self._ledger.progress().offsets)


def started(run: Run) -> psutil.Popen:
    monitor = run.start("monitor")
    progress = run.context.ledger(run.context.store.champion().schema).stream / "progress.json"
    before = progress.stat().st_mtime_ns if progress.exists() else None
    run.kafka.send(run.kafka.names.labels, [b'{"id": "awake", "is_fraud": false}'])
    run.until(lambda: progress.exists() and progress.stat().st_mtime_ns != before)
    return monitor


def report(phase: str, **figures: float) -> None:
    print(json.dumps({"phase": phase} | {k: round(v, 3) for k, v in figures.items()}), flush=True)


@click.command(help=__doc__)
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--home", type=click.Path(exists=True, path_type=Path), required=True)
@click.option("--labels", type=click.Choice(["all", "fraud"]), default="all")
@click.option("--passes", default=1, help="Each has new ids and later times.")
@click.option("--rate", default=2000)
@click.option("--seconds", default=10)
@click.option("--warm", default=20_000, help="Rows to send first, as to fill the retention.")
def main(
    file: Path,
    home: Path,
    labels: str,
    passes: int,
    rate: int,
    seconds: int,
    warm: int,
) -> None:
    rows = decided(Context(home.absolute()), file)
    span_s = np.ceil((rows.time[-1] - rows.time[0]) / DAY_S) * DAY_S
    with running(home.absolute()) as run:
        feed, monitor = Feed(run, labels == "fraud"), started(run)
        steady, size = rate * seconds, round(rate * COMMIT_S)
        for start in range(0, warm, rate):
            feed.send(rows[start : min(start + rate, warm)])
            time.sleep(0.05)
        run.until(lambda: feed.ends() <= feed.saved())

        before_s, began = cpu_s(monitor), time.monotonic()
        for start in range(0, steady, size):
            time.sleep(max(0, began + start / rate - time.monotonic()))
            feed.send(rows[warm + start : warm + start + size])
        share = (cpu_s(monitor) - before_s) / (time.monotonic() - began)
        run.until(lambda: feed.ends() <= feed.saved())
        report("steady", share_of_a_core=share, mb=monitor.memory_info().rss / 1e6)

        monitor.suspend()
        for number in range(passes):
            for start in range(0 if number else warm + steady, len(rows), BATCH_ROWS):
                part = rows[start : start + BATCH_ROWS]
                ids = part.id + f"-{number}" if number else part.id
                feed.send(replace(part, id=ids, time=part.time + number * span_s))
        ends, before_s, began, peak = feed.ends(), cpu_s(monitor), time.monotonic(), 0
        monitor.resume()
        while not ends <= feed.saved():
            assert monitor.poll() is None, "the monitor ended"
            peak = max(peak, monitor.memory_info().rss)
            time.sleep(0.05)
        count, wall_s = passes * len(rows) - warm - steady, time.monotonic() - began
        rates = {"a_second": count / wall_s, "a_cpu_second": count / (cpu_s(monitor) - before_s)}
        report("backlog", rows=count, **rates, peak_mb=peak / 1e6)

        run.services.pop().terminate()
        monitor.wait()
        monitor = started(run)
        report("restart", cpu_s=cpu_s(monitor), mb=monitor.memory_info().rss / 1e6)


if __name__ == "__main__":
    main()
