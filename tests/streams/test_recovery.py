"""A scorer that starts on damaged or unusual topics either goes on exactly, or says what to do."""

import json
import shutil
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import (
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    NewTopic,
)

from models.errors import UserError
from replay.simulator import simulate
from streams import topics
from streams.reader import Reader
from tests.faults.demand import on_demand
from tests.faults.fleet import Fleet
from tests.faults.load import SMALL_RECIPE
from tests.homes import SPLIT, Home, eventually

CHANNELS = ["score", "static_score", "sequence_score"]
# Within the label delay, all merchant risk comes from history and none races the scorer.
TIMES = [SPLIT, *(f"{SPLIT}T{hour}:00" for hour in (10, 12, 14, 17, 20)), "2025-01-20"]


class Story:
    """One day's stream, sent a period at a time."""

    def __init__(self, home, fleet, file):
        self.home, self.fleet, self._file = home, fleet, file
        self.kafka = home.context.kafka()
        self.names, self.sent, self._period = self.kafka.names, 0, 0

    def send(self):
        start, until = TIMES[self._period : self._period + 2]
        period = "--from", start, "--until", until, "--speed", "max"
        self.sent += self.home.json("replay", self._file, *period)[0]["transactions"]
        self._period += 1

    def send_strangers(self, ids, time):
        """Transactions of a card that the file does not have."""
        row = json.loads(pd.read_parquet(self._file).iloc[0].drop("time").to_json())
        values = [row | {"id": id_, "card": "nobody", "time": time} for id_ in ids]
        self.home.send("transactions", values, b"nobody")
        self.sent += len(ids)

    def score(self):
        scorer = self.fleet.start("scorer")
        decisions = self.home.decisions(self.sent)
        scorer.terminate()
        scorer.join(60)
        assert scorer.exitcode == 0
        return decisions

    def refusal(self, scorer=None):
        scorer = scorer or self.fleet.start("scorer")
        scorer.join(90)
        assert scorer.exitcode == 1 and not self.fleet.tracebacks()
        return self.fleet.log(scorer).splitlines()[-1]

    def score_exactly(self, but=()):
        decisions, expected = self.score().drop(list(but)), self.home.scored(self._file)
        expected = expected.query(f"'{SPLIT}' <= time < '{TIMES[self._period]}'")
        assert sorted(decisions.index) == sorted(expected.index)
        found = decisions.loc[expected.index, CHANNELS]
        np.testing.assert_allclose(found, expected[CHANNELS], rtol=1e-4)

    def empty(self, *names):
        topics.empty(self.kafka, topics.places(self.kafka, *names))


@pytest.fixture
def story(live, tmp_path, cards_file):
    (live.folder / "settings.toml").write_text("partitions = 2")
    with Fleet(live, tmp_path / "fleet") as fleet:
        yield Story(live, fleet, cards_file)


def test_lost_state_is_refilled_exactly_though_no_monitor_ever_ran(story):
    story.send()
    story.score()
    story.empty(story.names.state)
    story.send()
    assert "lost records. Run `fraudstream recover`" in story.refusal()
    topics.delete_group(story.kafka, story.names.scorer_group)  # As when its offsets expire.
    assert story.home.json("recover", "--yes") == [{"skipped_offsets": {}}]
    story.score_exactly()


@on_demand
def test_wholly_empty_state_is_refilled_exactly_with_no_help(story):
    story.send()
    story.score()
    story.empty(story.names.state, story.names.checkpoints)
    story.send()
    story.score_exactly()


@on_demand
def test_added_partitions_stop_a_scorer_until_recovery_moves_the_windows(story):
    story.send()
    scorer = story.fleet.start("scorer")
    story.home.read("decisions", story.sent)
    (grown,) = story.kafka.admin.create_partitions(
        [NewPartitions(story.names.transactions, 3)]
    ).values()
    grown.result()
    assert "had 2 partitions and now has 3" in story.refusal(scorer)
    story.home.run("recover", "--yes")
    story.send()
    story.score_exactly()
    assert story.home.read("dead-letters") == []


def test_input_that_is_gone_is_a_clear_stop_with_a_way_on(story):
    story.send()
    scored = len(story.score())
    story.send()
    gone, story.sent = story.sent - scored, scored
    story.empty(story.names.transactions)
    assert "before they were scored. Run `fraudstream recover`" in story.refusal()
    assert sum(story.home.json("recover", "--yes")[0]["skipped_offsets"].values()) == gone
    story.send()
    decisions = story.score()
    assert len(decisions) == story.sent and decisions.index.is_unique


@on_demand
def test_an_input_topic_made_anew_is_a_clear_stop_with_a_way_on(story):
    story.send()
    story.score()
    topic, admin = story.names.transactions, story.kafka.admin
    admin.delete_topics([topic])[topic].result()
    eventually(lambda: not admin.create_topics([NewTopic(topic, 2)])[topic].exception())
    assert "made anew. Run `fraudstream recover`" in story.refusal()
    story.home.run("recover", "--yes")
    story.send()
    story.score_exactly()


@pytest.mark.parametrize(("answer", "again"), [("--cut-back", False), ("--made-anew", True)])
def test_recovery_asks_why_the_input_ends_before_what_was_scored(story, answer, again):
    story.send()
    kafka, group = story.kafka, story.names.scorer_group
    where = topics.places(kafka, story.names.transactions)
    ends = topics.offsets(kafka, where)
    eventually(lambda: topics.group_offsets(kafka, group, where))
    with closing(kafka.consumer(group)) as consumer:
        beyond = [TopicPartition(*place, end + 5) for place, end in ends.items()]
        consumer.commit(offsets=beyond, asynchronous=False)
    with pytest.raises(UserError, match="pass --cut-back"):
        story.home.run("recover", "--yes")
    story.home.run("recover", "--yes", answer)
    assert topics.group_offsets(kafka, group, where) == (dict.fromkeys(ends, 0) if again else ends)


def test_a_first_transaction_from_1970_does_not_leave_the_windows_cold(story):
    story.send_strangers(["stray"], "1970-01-01")
    story.score()
    story.send()
    story.score_exactly(but=["stray"])


@on_demand
def test_state_that_kafka_has_compacted_restores(story):
    eager = {"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
    setting = AlterConfigOpType.SET
    entries = [ConfigEntry(*pair, incremental_operation=setting) for pair in eager.items()]
    for name in (story.names.state, story.names.checkpoints):
        resource = ConfigResource("topic", name, incremental_configs=entries)
        story.kafka.admin.incremental_alter_configs([resource])[resource].result()
    others = [f"other{n}" for n in range(3000)]  # They fill pages, which repeats keys.
    for start in range(0, len(others), 600):
        story.send_strangers(others[start : start + 600], SPLIT)
        story.send()
        story.score()

    def compacted():
        """Under this policy, nothing else can remove the first checkpoint."""
        with Reader.of(story.kafka, story.names.checkpoints) as reader:
            return sum(record.offset == 0 for record in reader.to_end()) < 2

    eventually(compacted)
    story.send()
    story.score_exactly(but=others)


def test_state_that_ends_in_an_aborted_transaction_restores(story):
    story.send()
    story.score()
    story.send()
    producer = story.kafka.producer(story.names.scorer_transactional_id(0))
    producer.init_transactions(30)
    producer.begin_transaction()
    for name in (story.names.state, story.names.checkpoints, story.names.decisions):
        producer.produce(name, b"left open by a scorer that was killed", b"0", partition=0)
    assert producer.flush(30) == 0
    story.score_exactly()


def test_a_scorer_that_starts_on_a_damaged_version_serves_the_one_before(story):
    story.send()
    store = story.home.context.store
    manifest = store.manifest("v1")
    store.promote(store.add(manifest, store.files(manifest)), "a test", "a test")
    shutil.rmtree(store.folder / "v2")
    assert store.add(manifest, store.files(manifest)) == "v3"
    assert set(story.score().model) == {"v1"}


def test_a_scorer_with_lag_and_no_progress_ends_itself(story, tmp_path):
    story.send()
    with Fleet(story.home, tmp_path / "stalled", "progress") as story.fleet:
        assert "had lag and made no progress" in story.refusal()


def test_a_far_time_is_a_dead_letter_where_times_count_from_the_datas_start(
    tmp_path, bootstrap, prefix
):
    frame = simulate(300, 10, 1).drop(columns=["card", "merchant"])
    frame["time"] = (frame.time - frame.time.min()).dt.total_seconds()
    frame.to_parquet(tmp_path / "rows.parquet")
    (tmp_path / "small.toml").write_text(SMALL_RECIPE)
    home = Home(tmp_path / "home", bootstrap, prefix)
    home.run("train", tmp_path / "rows.parquet", "--recipe", tmp_path / "small.toml")
    home.context.kafka()
    last = json.loads(frame.iloc[-1].to_json())
    times = {"far": 1e9, "next month": last["time"] + 3e6}
    home.send("transactions", [last | {"id": id_, "time": at} for id_, at in times.items()])
    with Fleet(home, tmp_path / "fleet") as fleet:
        fleet.start("scorer")
        assert list(home.decisions(1).index) == ["next month"]
        assert "far in the future" in home.read("dead-letters", 1)[0]["reason"]
