"""The decisions and alerts of a scored batch."""

import math
import time
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from msgspec.structs import asdict
from prometheus_client import Counter, Histogram

from models.features import Features
from models.model import Scores
from models.plain_words import plain_words
from models.rules import Ruling
from models.transactions import Transactions
from models.version import Version
from streams.messages import Alert, Decision, Reason, encode
from streams.scorer.champion import Champion
from training.entries import Entries

_DECISIONS = Counter("fraudstream_decisions", "Transactions that this scorer decided on.")
_ALERTS = Counter("fraudstream_alerts", "Alerts that this scorer raised, after rules.")
_RULED = Counter("fraudstream_rule_decisions", "Alerts that a rule raised or held back.", ["rule"])
_SECONDS = Histogram(
    "fraudstream_batch_seconds",
    "Time to score a batch, apply the rules and explain its alerts.",
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1),
)


@dataclass(frozen=True)
class Decided:
    decisions: list[bytes]
    alerts: list[bytes]
    entries: Entries
    """With the model's own alerts, whatever the rules said: the monitor judges the model."""


def decide(champion: Champion, batch: Transactions, features: Features) -> Decided:
    started, version, rules = time.perf_counter(), champion.version, champion.rule_book.rules
    scores = version.model.score(features)
    made, alert = decisions(version, batch, scores), scores.alert
    if rules:
        ruling = rules.apply(batch, features.matrix, alert)
        _overrule(made, ruling)
        alert = ruling.alert
    decided = Decided(
        list(map(encode, made)),
        list(map(encode, alerts(version, batch, features, made, np.flatnonzero(alert).tolist()))),
        Entries.decided(
            version.manifest.schema,
            batch,
            features.matrix,
            scores.fused,
            scores.alert,
            version.name,
        ),
    )
    _DECISIONS.inc(len(made))
    _ALERTS.inc(len(decided.alerts))
    _SECONDS.observe(time.perf_counter() - started)
    return decided


def decisions(version: Version, batch: Transactions, scores: Scores) -> list[Decision]:
    times = version.manifest.schema.format_times(batch.time)
    columns = (scores.fused, scores.static, scores.sequence, scores.alert)
    lists = (column.tolist() for column in columns)
    return list(map(Decision, batch.id.tolist(), times, *lists, repeat(version.name)))


def alerts(
    version: Version, batch: Transactions, features: Features, made: list[Decision], rows: list[int]
) -> list[Alert]:
    if not rows:
        return []
    schema, places = version.manifest.schema, np.array(rows)
    raised = batch[places]
    amounts = raised.amount(schema).tolist()
    found = []
    for i, why in enumerate(version.model.explain(features, places)):
        # A reason shows the transaction's own value: a category's text, a number unrounded.
        own = dict(zip(schema.numeric, raised.numeric[i].tolist(), strict=True))
        own |= dict(zip(schema.categorical, raised.categorical[i].tolist(), strict=True))
        valued = ((r.feature, own.get(r.feature, r.value), r.contribution) for r in why.reasons)
        decision = made[rows[i]]
        found.append(
            Alert(
                **asdict(decision),
                threshold=version.manifest.threshold,
                channel="rule" if decision.model_alert is False else why.channel,
                amount=None if math.isnan(amounts[i]) else amounts[i],
                card=raised.card[i] or None,
                merchant=raised.merchant[i] or None,
                reasons=[
                    Reason(feature, value, share, plain_words(schema, feature, value))
                    for feature, value, share in valued
                ],
                reasons_method=why.method,
            )
        )
    return found


def _overrule(made: list[Decision], ruling: Ruling) -> None:
    rows = np.flatnonzero(ruling.rule)
    names = ruling.rule[rows].tolist()
    for row, rule, alert in zip(rows.tolist(), names, ruling.alert[rows].tolist(), strict=True):
        decision = made[row]
        decision.rule, decision.model_alert, decision.alert = rule, decision.alert, alert
    for name in set(names):
        _RULED.labels(name).inc(names.count(name))
