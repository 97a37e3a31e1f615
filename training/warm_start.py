"""Windows and merchant risk from the ledger, so that nothing starts cold."""

import math

import numpy as np

from models.arrays import Records
from models.risk import RISK_DTYPE, Tally
from models.transactions import UNKNOWN
from models.windows import SEQUENCE_LENGTH, keep_s, window_rows
from training.entries import Entries
from training.ledger import Ledger
from training.record_index import joined


def earlier_rows(ledger: Ledger, before_s: float) -> Records:
    """The window rows that a first transaction at this time can see."""
    span_s = keep_s(ledger.schema)
    since_s = before_s - (span_s or math.inf)
    parts = ledger.history(since_s, before_s), ledger.entries(since_s, before_s)
    rows = Entries.merged(parts)
    rows = rows if span_s else rows[-SEQUENCE_LENGTH:]
    return window_rows(ledger.schema, rows.card, rows.merchant, rows.time, rows.features)


def count_labels(tally: Tally, entries: Entries, label_delay_s: float) -> Records:
    return tally.count_labels(entries.merchant, entries.time, entries.label, label_delay_s)


def count_outcomes(tally: Tally, outcomes: Records) -> Records:
    """The risk that a label join's outcomes give, with first labels and corrections in order."""
    records = [np.empty(0, RISK_DTYPE)]
    news = (outcomes["previous"] != outcomes["fraud"]) & (outcomes["merchant"] != 0)
    changed = outcomes.compress(news)
    turns = np.flatnonzero(np.diff(changed["previous"] == UNKNOWN)) + 1
    for run in filter(len, np.split(changed, turns)):
        count = tally.update if run["previous"][0] == UNKNOWN else tally.correct
        records.append(count(run["merchant"], run["time"], run["known"], run["fraud"]))
    return joined(records)
