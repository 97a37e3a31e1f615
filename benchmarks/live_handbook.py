"""The live services against the file, on the first test week of Le Borgne et al.'s simulated data.

python benchmarks/live_handbook.py handbook.parquet --home DIR [--days 7] [replay] [ingest]

It trains in DIR unless a model is there. Two scorers and the monitor then take a week a minute on
8 partitions, with a label delay of 7 days: from `replay`, and through `run ingest` as nested
messages keyed by id. Verdicts on the replayed days bear on scores only past the seventh day.
"""

import json
import time
from pathlib import Path

import click
import numpy as np
import pandas as pd
from live_run import Run, command, running

from fraudstream.context import Context
from fraudstream.inputs import tokens
from models.durations import DAY_S
from models.features import feature_names
from models.risk import risk_names
from models.version import Version
from replay.file_scoring import score_dataset
from replay.files import read
from streams import topics
from training.examples import prepare
from training.metrics import average_precision

START, DELAY_S, SPEED = pd.Timestamp("2018-08-08"), 7 * DAY_S, 7 * DAY_S / 60
PATHS = ("id=id", "time=at", "amount=money.value", "card=payer.id", "merchant=shop.terminal.id")


def send_nested(run: Run, topic: str, rows: pd.DataFrame) -> None:
    producer, started = run.kafka.producer(), time.monotonic()
    for row in rows.itertuples():
        due = started + (row.TX_DATETIME - START).total_seconds() / SPEED
        if (ahead_s := due - time.monotonic()) > 0.005:
            time.sleep(ahead_s)
        message = {
            "id": row.TRANSACTION_ID,
            "at": row.TX_DATETIME.value // 10**6,
            "money": {"value": row.TX_AMOUNT},
            "payer": {"id": row.CUSTOMER_ID},
            "shop": {"terminal": {"id": row.TERMINAL_ID}},
        }
        producer.produce(topic, json.dumps(message), str(row.TRANSACTION_ID))
        producer.poll(0)
    assert producer.flush(60) == 0


def stream(run: Run, way: str, file: Path, rows: pd.DataFrame, until: pd.Timestamp) -> None:
    for name in ("scorer", "scorer", "monitor"):
        run.start(name)
    if way == "ingest":
        topic = run.own_topic(8)
        beat = run.context.home / f"{topic}.heartbeat"
        run.start("ingest", topic, "--heartbeat", str(beat), *(f"--field={path}" for path in PATHS))
        run.until(beat.exists)
    run.until(lambda: topics.group_members(run.kafka, run.kafka.names.scorer_group) == 2, 1)
    if way == "replay":
        period = "--from", START.isoformat(), "--until", until.isoformat()
        command(run.context, "replay", file, *period, "--speed", SPEED)
        return
    known = (rows.TX_DATETIME + pd.Timedelta(seconds=DELAY_S)).astype(str)
    verdicts = zip(rows.TRANSACTION_ID, rows.TX_FRAUD, known, strict=True)
    labels = (json.dumps({"id": i, "is_fraud": f, "time": t}).encode() for i, f, t in verdicts)
    run.kafka.send(run.kafka.names.labels, labels)
    send_nested(run, topic, rows)


@click.command(help=__doc__)
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.argument("ways", nargs=-1, type=click.Choice(["replay", "ingest"]))
@click.option("--home", type=click.Path(path_type=Path), required=True)
@click.option("--days", default=7)
def main(file: Path, ways: tuple[str, ...], home: Path, days: int) -> None:
    alone, until = Context(home.absolute()), START + pd.Timedelta(days=days)
    if not alone.store.active():
        command(alone, "train", file, "--until", START.isoformat(), "--label-delay", "7d")
    schema = alone.store.champion().schema
    dataset = read(file, schema, tokens(alone))
    first, end = dataset.transactions.time.searchsorted([START.timestamp(), until.timestamp()])
    # The features come from the whole file, and so owe nothing to the ledger.
    expected = prepare(schema, dataset[:end], DELAY_S).features.matrix[first:].copy()
    week = dataset[np.arange(first, end)]
    version = Version.load(alone.store, alone.store.champion().name)
    scores, fraud = score_dataset(version, alone.ledger(schema), week).fused, week.label == 1
    rows = pd.read_parquet(file).iloc[week.row]
    risk = np.isin(feature_names(schema), risk_names(schema))
    del dataset

    for way in ways or ("replay", "ingest"):
        with running(alone.home) as run:
            stream(run, way, file, rows, until)
            ledger = run.context.ledger(schema)
            run.until(lambda ledger=ledger: len(ledger.entries()) >= len(week), 2)
            live = ledger.entries()
        assert len(live) == len(week)
        live = live[pd.Index(live.id).get_indexer(week.transactions.id)]
        assert (live.id == week.transactions.id).all()
        same = (live.features == expected) | (np.isnan(live.features) & np.isnan(expected))
        close = np.isclose(live.features, expected, 1e-5, equal_nan=True)
        figures = {
            "way": way,
            "transactions": len(live),
            "other_card_features": int((~same[:, ~risk]).any(axis=1).sum()),
            "other_merchant_risk": int((~close[:, risk]).any(axis=1).sum()),
            "largest_score_gap": float(np.abs(live.score - scores).max()),
            "average_precision": round(average_precision(fraud, live.score), 4),
            "average_precision_of_score": round(average_precision(fraud, scores), 4),
        }
        print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
