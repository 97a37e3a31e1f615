import json
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from confluent_kafka import KafkaException
from confluent_kafka.admin import NewPartitions

from models.errors import UserError
from models.tokens import Tokens
from streams import topics
from streams.ingest import merge, service
from streams.reader import Reader
from tests.homes import SPLIT, eventually

CARD = "4111111111111111"
PATHS = {"card": "payer.pan", "time": "at"}
FLAGS = ("--field", "card=payer.pan", "--field", "time=at")
START_MS = 1_738_000_000_000
SIGNALS = dict.fromkeys(("distance_km", "device_risk", "network_risk", "behaviour_score"), 1)


def payments(numbers, **changes):
    rest = {"amount": 9.5, "merchant": "M1", "category": "web", **SIGNALS}
    return [
        {"id": n, "at": START_MS + n, "payer": {"pan": f"C{n % 7}"}, **rest, **changes}
        for n in numbers
    ]


def ids(live, at_least):
    return sorted(int(message["id"]) for message in live.read("transactions", at_least))


def test_each_record_after_the_first_start_goes_once_whenever_ingest_is_killed(live, own):
    own.send(payments(range(-30, 0)))
    first = live.start("run", "ingest", own.name, *FLAGS)
    eventually(lambda: "from its end" in first.log.read_text())
    first.kill()
    own.send(payments(range(30_000)))
    second = live.start("run", "ingest", own.name, *FLAGS)
    # Uncommitted records count here, so the kill tends to fall inside a transaction.
    where = topics.places(own.kafka, own.kafka.names.transactions)
    while not any(topics.offsets(own.kafka, where).values()):
        assert second.poll() is None
        time.sleep(0.002)
    second.kill()
    with own.ingested(fields=PATHS):
        assert ids(live, 30_000) == list(range(30_000))


def test_a_backlog_keyed_by_id_reaches_each_card_in_time_order(live, own, monkeypatch):
    monkeypatch.setattr(merge, "HELD_ROWS", 0)
    monkeypatch.setattr(merge, "LEAST_HELD_ROWS", 2000)
    monkeypatch.setattr(service, "BATCH_ROWS", 500)
    own.send(payments(range(12_000)))
    with own.ingested(fields=PATHS, start="beginning"):
        sent = pd.DataFrame(live.read("transactions", 12_000)).astype({"id": int})
    assert sorted(sent.id) == list(range(12_000))
    assert sent.groupby("card").id.is_monotonic_increasing.all()


def test_ingest_lives_while_its_topic_is_quiet_and_ends_on_lag_with_no_progress(live, own):
    deaf = """
from fraudstream.cli import main
from streams import watchdog
from streams.ingest.service import Ingest
watchdog.STALL_S = 1.2
Ingest._read = lambda self: self._service.stop.wait(0.02)
main()
"""
    beat = live.folder / "heartbeat"
    arguments = "run", "ingest", own.name, *FLAGS, "--heartbeat", beat, *live.flags
    command = [sys.executable, "-c", deaf, *arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as ingest:
        try:
            eventually(lambda: beat.exists() or ingest.poll())
            with pytest.raises(subprocess.TimeoutExpired):
                ingest.wait(2.5)
            own.send(payments(range(3)))
            assert ingest.wait(60) == 1
        finally:
            ingest.kill()
        assert f"made no progress on {own.name}" in ingest.stderr.read()
    with own.ingested(fields=PATHS):
        assert ids(live, 3) == [0, 1, 2]


def test_paths_that_fit_no_message_are_refused_before_any_is_consumed(live, own):
    own.send(payments(range(30)))
    misspelt = PATHS | {"merchant": "shop"}
    with pytest.raises(UserError, match="has `shop`"), own.ingested(fields=misspelt):
        pass
    with own.ingested(fields=PATHS, start="beginning"):
        assert ids(live, 30) == list(range(30))
    assert live.read("dead-letters") == []


def test_new_partitions_are_read_whole_and_deleted_records_are_reported(live, own, monkeypatch):
    monkeypatch.setattr(service, "LOOK_EVERY_S", 0.1)
    with own.ingested(fields=PATHS):
        pass
    own.send(payments(range(5)), partition=0)
    (deleted,) = topics.truncate(own.kafka, {(own.name, 0): 3}).values()
    deleted.result(60)
    with own.ingested(fields=PATHS):
        own.kafka.admin.create_partitions([NewPartitions(own.name, 4)])[own.name].result()
        eventually(lambda: topics.partition_counts(own.kafka)[own.name] == 4)
        live.send(own.short, payments([5]), partition=3)
        assert ids(live, 3) == [3, 4, 5]
    (letter,) = live.read("dead-letters")
    assert letter["topic"] == own.name and "deleted offsets 0 to 2" in letter["reason"]


def test_offsets_that_kafka_forgot_are_no_first_start(own):
    with own.ingested(fields=PATHS):
        pass
    topics.delete_group(own.kafka, own.kafka.names.ingest_id(own.name))
    with pytest.raises(UserError, match="--from-end"), own.ingested(fields=PATHS):
        pass


def test_aborted_records_are_left_out_and_a_fenced_ingest_writes_nothing(live, own):
    producer = own.kafka.producer(live.prefix)
    producer.init_transactions(30)
    with (
        pytest.raises((UserError, KafkaException), match="enced"),
        own.ingested(fields=PATHS) as job,
    ):
        for number, end in enumerate((producer.abort_transaction, producer.commit_transaction)):
            producer.begin_transaction()
            producer.produce(own.name, json.dumps(payments([number])[0]))
            producer.flush(30)
            end(30)
        assert ids(live, 1) == [1]
        own.kafka.producer(own.kafka.names.ingest_id(own.name)).init_transactions(30)
        own.send(payments([2]))
        job.exception(60)
    assert ids(live, 1) == [1] and live.read("dead-letters") == []


def test_no_card_number_reaches_a_topic_the_ledger_a_model_or_a_log(
    live, own, own_topic, cards_file, tmp_path, caplog
):
    frame = pd.read_parquet(cards_file).astype({"card": str, "merchant": str, "category": str})
    frame = frame[frame.time < SPLIT]
    frame.loc[::40, "card"] = frame.loc[1::50, "merchant"] = frame.loc[2::60, "category"] = CARD
    frame.to_csv(file := tmp_path / "raw.csv", index=False)
    live.run("train", file, "--label-delay", "1d")
    live.run("models", "promote", "v2")
    processes = live.serve("scorer", "monitor")
    replayed = live.json("replay", file, "--from", "2025-01-18", "--speed", "max")[0][
        "transactions"
    ]

    pan = {"payer": {"pan": "4111 1111 1111 1111"}, "device_risk": 99, "network_risk": 99}
    good = payments([90_001], **pan, merchant=CARD, category=f"to {CARD}", note=CARD)
    bad = [*payments([1], **pan, amount=CARD), *payments([2], id=CARD), CARD.encode()]
    own.send([*good, *bad, *payments([3], at=f"x{CARD}")])
    live.send("transactions", [good[0] | {"card": CARD, "time": SPLIT}], "key")
    disputes = own_topic("disputes")
    disputes.send([{"id": 90_001, "pan": CARD}, {"id": CARD}])
    with own.ingested(fields=PATHS, start="beginning"):
        assert "90001" in live.decisions(replayed + 1).index
    with disputes.ingested(kind="chargebacks", start="beginning"):
        assert {"id": "90001", "is_fraud": True} in live.read("labels", replayed + 1)
    with pytest.raises(UserError, match="real card number"):
        live.run("label", CARD, "fraud")
    assert len(live.read("dead-letters", 6)) == 6
    ledger = live.context.ledger(live.context.store.schema())
    eventually(lambda: "90001" in ledger.entries().id)
    eventually(lambda: any("90001" in verdicts.id for verdicts in ledger.all_verdicts()))
    for process in processes:
        process.kill()
        process.wait()

    found = {"log": caplog.text.encode(), **{p.log: p.log.read_bytes() for p in processes}}
    for topic in topics.layout(own.kafka.names):
        with Reader.of(own.kafka, topic) as reader:
            # The test's own raw record is the one thing here that we did not write.
            found[topic] = b"".join(r.value for r in reader.to_end() if b'"payer"' not in r.value)
    for path in filter(lambda path: path.is_file(), live.folder.rglob("*")):
        found[path] = path.read_bytes()
        if path.suffix == ".parquet":
            found[path] = pq.read_table(path).to_pandas().to_csv().encode()
    token = Tokens.of_home(live.folder)(CARD).encode()
    assert sum(token in content for content in found.values()) >= 4
    forms = (CARD.encode(), b"4111 1111", np.float64(CARD).tobytes())
    assert [name for name, content in found.items() if any(f in content for f in forms)] == []
