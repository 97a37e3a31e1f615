import time

import pandas as pd
import pytest

from models.errors import UserError
from replay import producer
from tests.homes import SPLIT, eventually


def test_transactions_go_in_order_without_labels_which_follow_after_the_delay(live, cards_file):
    rows = pd.read_parquet(cards_file).query(f"time >= '{SPLIT}'")
    live.run("replay", cards_file, "--from", SPLIT, "--speed", "max", "--partitions", "1")

    sent = pd.DataFrame(live.read("transactions"))
    assert set(sent.columns) == set(rows.columns) - {"is_fraud"}
    assert list(sent.id) == list(rows.id.astype(str))
    assert list(sent.amount) == list(rows.amount)
    labels = pd.DataFrame(live.read("labels"))
    assert list(labels.is_fraud) == list(rows.is_fraud == 1)
    assert set(pd.to_datetime(labels.time) - pd.to_datetime(sent.time)) == {pd.Timedelta("1D")}


def test_it_says_when_rows_were_trained_on_or_sent_before(live, cards_file, caplog):
    replay = ("replay", cards_file, "--speed", "max", "--until", "2025-01-02")
    live.run(*replay)
    assert "trained on" in caplog.text and "sent before" not in caplog.text
    live.run(*replay, "--drift", "stuck@2025-01-01")
    assert "sent before" in caplog.text and "Injecting drift" in caplog.text


def test_a_killed_replay_goes_on_and_sends_each_row_once(live, cards_file):
    replay = ("replay", cards_file, "--from", SPLIT)
    live.context.kafka()
    process = live.start(*replay, "--speed", "50000")
    eventually(lambda: live.read("transactions"))
    time.sleep(producer.MARK_EVERY_S + 0.7)
    process.kill()
    process.wait()

    rows = pd.read_parquet(cards_file).query(f"time >= '{SPLIT}'")
    assert 0 < live.json(*replay, "--speed", "max")[0]["transactions"] < len(rows)
    assert sorted(m["id"] for m in live.read("transactions")) == sorted(rows.id.astype(str))
    assert {m["id"] for m in live.read("labels")} == set(rows.id.astype(str))


def test_a_message_that_kafka_refuses_is_an_error(live, cards_file):
    from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

    kafka = live.context.kafka()
    entry = ConfigEntry("max.message.bytes", "100", incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource("topic", kafka.names.transactions, incremental_configs=[entry])
    kafka.admin.incremental_alter_configs([resource])[resource].result()
    time.sleep(0.5)
    with pytest.raises(UserError, match="did not take"):
        live.run("replay", cards_file, "--from", "2025-01-30", "--speed", "max")
