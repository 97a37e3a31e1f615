"""The monitor on real Kafka, a step at a time, with the test in the scorers' place."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest

from models.features import feature_names
from streams.internal_messages import pack_entries, unpack_entries
from streams.kafka import Sender
from streams.label_codec import encode_labels
from streams.monitor import leads, service
from streams.service import Service
from tests.homes import eventually
from tests.ledger_rows import entries
from training.entries import Entries, Verdicts

MESSAGE_ROWS = 200


class Rig:
    def __init__(self, live):
        self.live, self.kafka, context = live, live.context.kafka(), live.context
        self.monitor = service.Monitor(Service(self.kafka, context.home, context.settings, None))
        self.champion = context.store.champion()
        self.ledger = context.ledger(self.champion.schema)

    def rows(self, count):
        features = np.zeros((count, len(feature_names(self.champion.schema))))
        times = self.champion.data.last_s + 1 + np.arange(count)
        return entries([f"new{n}" for n in range(count)], times, features=features)

    def decide(self, rows, partition):
        parts = (rows[at : at + MESSAGE_ROWS] for at in range(0, len(rows), MESSAGE_ROWS))
        messages = [message for part in parts for message in pack_entries(part)]
        self.live.send("features", messages, partition=partition)

    def label(self, rows):
        verdicts = Verdicts(rows.id, np.zeros(len(rows), bool), rows.time)
        self.live.send("labels", encode_labels(self.champion.schema, verdicts))

    def step(self):
        """How many entries and verdicts the ledger then has."""
        self.monitor._step()
        self.monitor._save()
        return len(self.ledger.entries()), sum(map(len, self.ledger.all_verdicts()))


@pytest.fixture
def rig(live, monkeypatch):
    monkeypatch.setattr(service, "STEP_BYTES", 100_000)
    for module in (leads, service):
        monkeypatch.setattr(module, "AHEAD_ROWS", 1000)
    return Rig(live)


def test_what_is_far_ahead_of_the_clock_waits_in_kafka_and_none_of_it_is_lost(rig, monkeypatch):
    rows, unscored = rig.rows(20_000), {1}
    monkeypatch.setattr(rig.monitor._backlog, "waiting", lambda _: unscored)
    rig.decide(rows[::2], 0)
    rig.label(rows)
    eventually(lambda: min(rig.step()) > 1000)
    assert max(max(rig.step()) for _ in range(10)) < 5000
    stalled = {(rig.kafka.names.features, 0), (rig.kafka.names.labels, 0)}
    assert stalled.isdisjoint(rig.monitor._awaited())

    rig.decide(rows[1::2], 1)
    unscored.clear()
    deadline = time.monotonic() + 60
    while rig.step() != (len(rows), len(rows)):
        assert time.monotonic() < deadline
    assert sorted(rig.ledger.entries().id) == sorted(rows.id)


def test_labels_that_never_pause_do_not_keep_the_monitor_from_its_features(rig):
    over, sender = Event(), Sender(rig.kafka)

    def chatter():
        deadline = time.monotonic() + 20
        while not over.wait(0.005):
            assert time.monotonic() < deadline, "the monitor waited for the labels to end"
            sender.send(
                rig.kafka.names.labels, b'{"id": "x", "is_fraud": false, "time": "2001-01-01"}'
            )

    rows = rig.rows(30)
    with ThreadPoolExecutor(1) as pool:
        rig.decide(rows[:10], 0)
        eventually(lambda: rig.step()[0] == 10)
        chatting = pool.submit(chatter)
        eventually(lambda: rig.step()[1])
        rig.decide(rows[10:], 0)
        eventually(lambda: rig.step()[0] == 30)
        over.set()
        chatting.result()


def test_many_small_messages_unpack_as_one_batch():
    rows = entries(range(50), np.arange(50), features=np.random.default_rng(0).random((50, 3)))
    messages = [m for at in range(0, 50, 7) for m in pack_entries(rows[at : at + 7])]
    assert Entries.table(unpack_entries(messages)) == rows.table()
