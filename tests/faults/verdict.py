"""What a `read_committed` consumer sees, against an undisturbed run that uses no Kafka."""

from collections import Counter

import msgspec
import numpy as np
import pandas as pd

from models.features import Features, extract
from models.risk import risk_names
from models.transactions import Transactions
from models.windows import Windows, window_rows
from streams import topics
from streams.messages import DeadLetter, Decision
from streams.reader import Reader
from training.entries import Entries

CHANNELS = {"score": "fused", "static_score": "static", "sequence_score": "sequence"}


def committed(kafka, topic, kind):
    decode = msgspec.json.Decoder(kind).decode
    ends = topics.offsets(kafka, topics.places(kafka, topic))
    with Reader.of(kafka, topic) as reader:
        return [decode(record.value) for record in reader.to_end(at_least=ends)]


def judge(kafka, ledger, load, version_named):
    """Counts of what is wrong. All are 0 when the guarantees hold."""
    names, schema = kafka.names, ledger.schema
    sent = Transactions.concat([batch.transactions for batch in load.rows])
    ids = pd.Index(sent.id)
    decisions = committed(kafka, names.decisions, Decision)
    rows = ids.get_indexer([decision.id for decision in decisions])
    assert (rows >= 0).all(), "a decision names no transaction"
    times_decided = np.bincount(rows, minlength=len(sent))
    told = {field: np.empty(len(sent), float) for field in (*CHANNELS, "alert")}
    told["model"] = np.full(len(sent), "", object)
    for field, column in told.items():
        column[rows] = [getattr(decision, field) for decision in decisions]
    raised = Counter(decision.id for decision in decisions if decision.alert)
    del decisions

    entries = Entries.concat(list(ledger.all_entries()))
    entry_of = np.full(len(sent), -1)
    entry_of[ids.get_indexer(entries.id)] = np.arange(len(entries))
    alerts = Counter(alert.id for alert in committed(kafka, names.alerts, Decision))
    letters = committed(kafka, names.dead_letters, DeadLetter)
    dead, bad = Counter((each.partition, each.offset) for each in letters), Counter(load.bad_places)
    labelled = {id_ for verdicts in ledger.all_verdicts() for id_ in verdicts.id}
    wrong = {
        "lost": int((times_decided == 0).sum()),
        "duplicated": int((times_decided > 1).sum()),
        "wrong_features": 0,
        "wrong_scores": 0,
        "wrong_alerts": (alerts - raised).total() + (raised - alerts).total(),
        "wrong_dead_letters": (dead - bad).total() + (bad - dead).total(),
        "missing_from_ledger": int((entry_of < 0).sum()) + load.labels - len(labelled),
    }

    windows, history = Windows(schema), ledger.history()
    windows.log.append(
        window_rows(schema, history.card, history.merchant, history.time, history.features)
    )
    # Merchant risk is as fresh as the monitor was, so the score is checked on what was handed on.
    own = slice(-len(risk_names(schema)))
    for start in range(0, len(sent), 50_000):
        here = slice(start, start + 50_000)
        undisturbed, _ = extract(sent[here], windows)
        matrix = entries.features[entry_of[here]]
        known = (entry_of[here] >= 0) & (times_decided[here] > 0)
        same = np.isclose(matrix[:, own], undisturbed.matrix[:, own], 1e-6, 0, equal_nan=True)
        wrong["wrong_features"] += int((known & ~same.all(axis=1)).sum())
        features = Features(matrix, undisturbed.steps, undisturbed.sequences)
        for name in set(told["model"][here][known]):
            its = np.flatnonzero(known & (told["model"][here] == name))
            scores = version_named(name).model.score(features[its])
            right = told["alert"][here][its] == scores.alert
            for field, channel in CHANNELS.items():
                right &= np.isclose(told[field][here][its], getattr(scores, channel), 1e-4, 1e-9)
            wrong["wrong_scores"] += int((~right).sum())
    return wrong, len(set(told["model"]) - {""})
