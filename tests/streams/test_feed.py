"""Whose turn it is, on real Kafka."""

import time
from concurrent.futures import Future
from types import SimpleNamespace

import pytest
from confluent_kafka.admin import NewTopic

from models.schema import Schema
from streams import topics
from streams.kafka import Kafka, produce_all
from streams.names import Names
from streams.scorer.feed import BATCH_RECORDS, Feed

SCHEMA = Schema(numeric=("amount",), card="card")


class Owner:
    """Takes each turn, as a scorer whose commits take no time would."""

    def __init__(self, kafka, counts, size=120, **settings):
        topic, done = kafka.names.transactions, Future()
        kafka.admin.create_topics([NewTopic(topic, len(counts), 1)])[topic].result()
        producer = kafka.producer(**{"batch.size": 65_536, **settings})
        for number, count in enumerate(counts):
            produce_all(producer, topic, [b"x" * size] * count, partitions=[number] * count)
        assert producer.flush(30) == 0
        done.set_result(None)
        self.open = {
            number: SimpleNamespace(next_offset=0, committer=SimpleNamespace(last=done))
            for number in range(len(counts))
        }
        self._counts, self._feed, self.setbacks = counts, Feed(kafka, self, SCHEMA), []

    def set_back(self, number, error):
        self.setbacks.append(number)
        del self.open[number]

    def turns(self, each_s=0.0):
        """Each turn's partition, until all is read. No record is repeated or stepped over."""
        deadline = time.monotonic() + 60
        while any(own.next_offset < self._counts[n] for n, own in self.open.items()):
            assert time.monotonic() < deadline
            for number in self._feed.due():
                if taken := self._feed.take(number):
                    (records, end), own = taken, self.open[number]
                    assert [r.offset() for r in records] == list(range(own.next_offset, end))
                    assert len(records) <= BATCH_RECORDS
                    own.next_offset = end
                    time.sleep(each_s)
                    yield number


@pytest.fixture
def kafka(bootstrap, prefix):
    return Kafka({"bootstrap.servers": bootstrap}, Names(prefix))


@pytest.mark.parametrize("batch_bytes", [65_536, 1_000_000])
def test_partitions_with_a_backlog_advance_together(kafka, batch_bytes):
    owner = Owner(kafka, [60_000] * 4, **{"batch.size": batch_bytes, "linger.ms": 100})
    for _ in owner.turns():
        offsets = [own.next_offset for own in owner.open.values()]
        assert max(offsets) - min(offsets) < 30_000


def test_a_quiet_partition_does_not_wait_for_a_busy_ones_backlog(kafka):
    turns = list(Owner(kafka, [100_000, 300]).turns(0.02))
    assert turns.index(1) < len(turns) / 2


def test_a_record_larger_than_a_fetch_is_read(kafka):
    assert set(Owner(kafka, [3] * 8, size=900_000).turns()) == set(range(8))


def test_a_partition_whose_records_are_gone_is_set_back_alone(kafka):
    owner = Owner(kafka, [10, 10])
    topics.empty(kafka, [(kafka.names.transactions, 0)])
    assert set(owner.turns()) == {1} and owner.setbacks == [0]
