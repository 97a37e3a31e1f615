"""The decisions and alerts of a scored batch."""

import math
from dataclasses import dataclass
from itertools import repeat

import numpy as np
from msgspec.structs import asdict

from models.features import Features
from models.model import Scores
from models.transactions import Transactions
from models.version import Version
from streams.messages import Alert, Decision, Reason, encode
from streams.scorer.champion import Champion
from training.entries import Entries


@dataclass(frozen=True)
class Decided:
    decisions: list[bytes]
    alerts: list[bytes]
    entries: Entries


def decide(champion: Champion, batch: Transactions, features: Features) -> Decided:
    version = champion.version
    scores = version.model.score(features)
    return Decided(
        list(map(encode, decisions(version, batch, scores))),
        list(map(encode, alerts(version, batch, features, scores))),
        Entries.decided(
            version.manifest.schema,
            batch,
            features.matrix,
            scores.fused,
            scores.alert,
            version.name,
        ),
    )


def decisions(version: Version, batch: Transactions, scores: Scores) -> list[Decision]:
    times = version.manifest.schema.format_times(batch.time)
    columns = (scores.fused, scores.static, scores.sequence, scores.alert)
    lists = (column.tolist() for column in columns)
    return list(map(Decision, batch.id.tolist(), times, *lists, repeat(version.name)))


def alerts(
    version: Version, batch: Transactions, features: Features, scores: Scores
) -> list[Alert]:
    rows = np.flatnonzero(scores.alert)
    if not len(rows):
        return []
    schema, raised = version.manifest.schema, batch[rows]
    amounts = raised.amount(schema).tolist()
    made = []
    explained = zip(
        decisions(version, raised, scores[rows]), version.model.explain(features, rows), strict=True
    )
    for i, (d, why) in enumerate(explained):
        # A reason shows the transaction's own value: a category's text, a number unrounded.
        own = dict(zip(schema.numeric, raised.numeric[i].tolist(), strict=True))
        own |= dict(zip(schema.categorical, raised.categorical[i].tolist(), strict=True))
        made.append(
            Alert(
                **asdict(d),
                threshold=version.manifest.threshold,
                channel=why.channel,
                amount=None if math.isnan(amounts[i]) else amounts[i],
                card=raised.card[i] or None,
                merchant=raised.merchant[i] or None,
                reasons=[
                    Reason(r.feature, own.get(r.feature, r.value), r.contribution)
                    for r in why.reasons
                ],
                reasons_method=why.method,
            )
        )
    return made
