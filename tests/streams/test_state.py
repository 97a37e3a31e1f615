"""A partition's state on real Kafka, written and restored in this process."""

import numpy as np
import pytest

from models.durations import DAY_S
from models.schema import Schema
from models.window_log import PAGE_ROWS, row_dtype
from models.windows import step_names
from streams import topics
from streams.kafka import Kafka
from streams.names import Names
from streams.scorer import state as state_module
from streams.scorer.state import PartitionState, read_log
from tests.homes import eventually

SCHEMA = Schema(numeric=("amount",), amount="amount", card="card", time="time")
ROWS_A_DAY = 200


@pytest.fixture
def kafka(bootstrap, prefix):
    kafka = Kafka({"bootstrap.servers": bootstrap}, Names(prefix))
    topics.ensure_topics(kafka, 1)
    return kafka


def restored(kafka):
    producer = kafka.producer(kafka.names.scorer_transactional_id(0))
    producer.init_transactions(30)
    return PartitionState(kafka, SCHEMA, 0, 1), producer


def write(state, producer, count, *, commit=True, **how):
    rows = np.zeros(count, row_dtype(len(step_names(SCHEMA))))
    numbers = state.windows.log.end + np.arange(count)
    rows["time"], rows["card"] = numbers * DAY_S / ROWS_A_DAY, 1 + numbers % 50
    state.windows.log.append(rows)
    producer.begin_transaction()
    state.write(producer, state.change(rows, state.windows.log.end, **how))
    producer.flush(30)
    if commit:
        producer.commit_transaction(30)
        state.trim()


def live_times(state):
    log = state.windows.log
    return log.start, log.rows["time"][log.start - log.base : log.end - log.base].tolist()


def test_a_restore_gives_the_last_commit_and_reads_only_what_is_live(kafka, monkeypatch):
    monkeypatch.setattr(state_module, "TRIM_EVERY_S", 0)
    random = np.random.default_rng(1)
    state, producer = restored(kafka)
    for _ in range(4):
        for count in random.choice([0, 1, 300, PAGE_ROWS, 5000], 12):
            write(state, producer, count)
        expected, offset = live_times(state), state.windows.log.end
        write(state, producer, 2000, commit=False)
        state, producer = restored(kafka)
        assert live_times(state) == expected and state.next_offset == offset
    assert offset > 4 * len(expected[1])

    def kept_rows():
        kept = sum(len(rows) for _, _, rows in read_log(kafka, (kafka.names.state, 0)))
        return kept / row_dtype(len(step_names(SCHEMA))).itemsize

    eventually(lambda: kept_rows() <= len(expected[1]) + 5000, 20)


def test_warming_that_was_cut_short_counts_for_nothing(kafka):
    state, producer = restored(kafka)
    write(state, producer, 2 * PAGE_ROWS, provisional=True)
    state, producer = restored(kafka)
    assert live_times(state)[1] == []
    write(state, producer, PAGE_ROWS, provisional=True)
    write(state, producer, 5)
    assert len(live_times(restored(kafka)[0])[1]) == PAGE_ROWS + 5
