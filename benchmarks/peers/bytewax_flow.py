"""Bytewax with its Kafka connectors and `flat_map_batch`. At least once.

Card windows are in a stateful operator, with recovery on.
"""

from datetime import timedelta
from operator import attrgetter, itemgetter

from bytewax import operators as op
from bytewax.connectors.kafka import KafkaSink, KafkaSource
from bytewax.dataflow import Dataflow
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.run import cli_main

from benchmarks.peers.job import (
    HOME,
    INPUT,
    OUTPUT,
    calm_collector,
    card_scoring,
    consumer_settings,
    job,
    producer_settings,
    scoring,
)


class Outgoing:
    """What the sink reads of a KafkaSinkMessage, which takes several times as long to make."""

    __slots__ = ("key", "value")
    topic, headers, timestamp = None, None, 0

    def __init__(self, value, key=None):
        self.value, self.key = value, key


class PartitionWindows(op.StatefulBatchLogic):
    """All the cards of one partition. A key for each card would mean a call for each record.

    That is the faster way for a few thousand cards, though each snapshot holds them all.
    """

    def __init__(self, windows):
        self._windows = windows or {}

    def on_batch(self, values):
        windows, advance, advanced, keys = self._windows, cards.advance, [], []
        for records in values:
            for record in records:
                keys.append(card := record.key)
                advanced.append(own := advance(card, windows.get(card), record.value))
                windows[card] = own[-1]
        return [list(map(Outgoing, cards.decide(advanced), keys))], self.RETAIN

    def snapshot(self):
        return self._windows.copy()


def by_partition(records):
    found = {}
    for record in records:
        found.setdefault(record.partition, []).append(record)
    return [(str(partition), own) for partition, own in found.items()]


def decide(records):
    return list(map(Outgoing, score(list(map(attrgetter("value"), records)))))


flow, recovery = Dataflow("scorer"), {}
source = KafkaSource([job.address], [INPUT], add_config=consumer_settings(), batch_size=job.batch)
records = op.input("transactions", flow, source)
if job.cards:
    cards = card_scoring()
    keyed = op.flat_map_batch("partitions", records, by_partition)
    decided = op.stateful_batch("windows", keyed, PartitionWindows)
    decisions = op.flat_map("unpack", decided, itemgetter(1))
    (folder := HOME / "recovery").mkdir()
    init_db_dir(folder, 1)
    recovery = {
        "recovery_config": RecoveryConfig(folder),
        "epoch_interval": timedelta(seconds=job.snapshot_s),
    }
else:
    score = scoring()
    decisions = op.flat_map_batch("score", records, decide)
no_reports = {"delivery.report.only.error": True}
op.output(
    "decisions", decisions, KafkaSink([job.address], OUTPUT, producer_settings() | no_reports)
)
calm_collector()
cli_main(flow, **recovery)
