import json
import signal

import numpy as np
import pandas as pd
import pytest
from confluent_kafka import Producer

from streams.partitioning import card_partitions
from tests.homes import SPLIT, Home, eventually

CHANNELS = ["score", "static_score", "sequence_score"]
NEXT_DAY = "2025-01-20"


def transaction(cards_file, **changes):
    row = pd.read_parquet(cards_file).drop(columns="is_fraud").iloc[-1].to_dict()
    return json.loads(json.dumps(row | changes, default=str))


def test_live_decisions_equal_a_files_through_a_kill_and_a_second_scorer(live, cards_file):
    # Within the label delay, all merchant risk comes from history and none races the scorer.
    expected = live.scored(cards_file).query(f"'{SPLIT}' <= time < '{NEXT_DAY}'")
    noon = f"{SPLIT}T14:00"
    (first,) = live.serve("scorer")
    sent = live.json("replay", cards_file, "--from", SPLIT, "--until", noon, "--speed", "max")
    live.read("decisions", sent[0]["transactions"])
    live.serve("scorer")
    first.kill()
    live.run("replay", cards_file, "--from", noon, "--until", NEXT_DAY, "--speed", "max")

    decisions = live.decisions(len(expected))
    assert sorted(decisions.index) == sorted(expected.index)
    np.testing.assert_allclose(
        decisions.loc[expected.index, CHANNELS], expected[CHANNELS], atol=1e-6
    )
    alerts = live.read("alerts", expected.alert.sum())
    assert {alert["id"] for alert in alerts} == set(expected.index[expected.alert]) != set()
    assert all(alert["reasons"] and alert["score"] >= alert["threshold"] for alert in alerts)


def test_each_bad_record_is_a_dead_letter_and_harms_no_other(live, cards_file):
    good = transaction(cards_file, id="good")
    card = good["card"]
    elsewhere = (card_partitions(np.array([card]), 8)[0] + 1) % 8
    bad = {
        b"hello": "not JSON",
        b'{"id": "\xff"}': "UTF-8",
        None: "empty",
        b"[1]": "Expected `object`",
        b'{"id": "x"}': "missing required field",
        b'{"x":' + b"[" * 30_000: "nested",
        b'"' + b"x" * 900_000 + b'"': "over the limit",
        json.dumps(good | {"amount": "secret"}).encode(): "field `amount`",
        json.dumps(good | {"amount": float("nan")}).encode(): "NaN",
        json.dumps(good | {"amount": 1e308}).encode(): "`amount` is beyond",
        json.dumps(good | {"time": "2999-01-01"}).encode(): "future",
        json.dumps(good | {"time": "secret"}).encode(): "ISO 8601",
        json.dumps(good | {"card": "4111111111111111"}).encode(): "card number",
    }
    live.context.kafka()
    live.send("transactions", [*bad, good, good | {"id": 7, "amount": None}], card)
    live.send("transactions", [good], card, partition=elsewhere)
    live.serve("scorer")

    letters = live.read("dead-letters", len(bad) + 1)
    letters.sort(key=lambda letter: (letter["partition"] == elsewhere, letter["offset"]))
    for letter, cause in zip(letters, [*bad.values(), "card's partition"], strict=True):
        assert cause in letter["reason"]
        assert "secret" not in letter["reason"] and "4111" not in letter["reason"]
    decisions = live.decisions(2)
    assert list(decisions.index) == ["good", "7"]
    alone = live.folder.parent / "alone.jsonl"
    alone.write_text(json.dumps(good))
    assert decisions.score["good"] == pytest.approx(live.scored(alone).score["good"], abs=1e-6)


def test_aborted_input_is_not_scored_and_compressed_input_is(live, cards_file):
    topic = live.context.kafka().names.transactions
    producer = Producer(
        {
            "bootstrap.servers": live.bootstrap,
            "transactional.id": live.prefix,
            "partitioner": "murmur2",
        }
    )
    producer.init_transactions(30)
    for name in ("kept", "aborted", "kept too"):
        message = transaction(cards_file, id=name)
        producer.begin_transaction()
        producer.produce(topic, json.dumps(message), message["card"])
        producer.flush(30)
        producer.abort_transaction(30) if name == "aborted" else producer.commit_transaction(30)
    codecs = ["gzip", "snappy", "lz4", "zstd"]
    for codec in codecs:
        settings = {"compression.type": codec, "partitioner": "murmur2"}
        producer = Producer({"bootstrap.servers": live.bootstrap, **settings})
        # A batch that would not shrink is sent uncompressed.
        producer.produce(topic, json.dumps(message | {"id": codec}) + " " * 999, message["card"])
        producer.flush(30)
    live.serve("scorer")
    assert list(live.decisions(6).index) == ["kept", "kept too", *codecs]


def test_a_scorer_with_no_model_waits_and_then_scores(tmp_path, bootstrap, prefix, cards_file):
    with Home(tmp_path / "home", bootstrap, prefix) as home:
        (scorer,) = home.serve("scorer")
        eventually(lambda: "fraudstream train" in scorer.log.read_text())
        home.run("train", cards_file, "--until", SPLIT)
        sent = home.json("replay", cards_file, "--from", "2025-01-30", "--speed", "max")[0]
        assert len(home.decisions(sent["transactions"])) == sent["transactions"]
        assert "partition 0, 1, 2, 3, 4, 5, 6, 7 " in scorer.log.read_text()
        scorer.send_signal(signal.SIGINT)
        assert scorer.wait(30) == 0
