"""The ledger as examples: every row whose label can be trusted at a given time."""

from collections.abc import Iterable

import numpy as np

from models.features import with_sequences
from models.manifest import Manifest
from models.transactions import FRAUD, UNKNOWN
from training.entries import Entries, Verdicts
from training.examples import Examples
from training.label_join import LabelJoin
from training.policy import Policy


def settled_examples(
    champion: Manifest,
    history: Entries,
    entries: Entries,
    verdicts: Iterable[Verdicts],
    now_s: float,
    policy: Policy,
) -> Examples:
    """Rows that are not mature are left out even if labelled: only their frauds would be."""
    join = LabelJoin(history, champion.label_delay_s, policy)
    rows = Entries.merged([history, entries[join.add(entries)]])
    for part in verdicts:
        join.hear(part)
    join.advance(np.nextafter(now_s, np.inf))
    label = join.labels(rows)
    mature = (rows.time + join.maturity_s <= now_s) | (rows.time <= champion.data.last_s)
    features = with_sequences(champion.schema, rows.card, rows.time, rows.features)
    examples = Examples(
        champion.schema, features, label == FRAUD, rows.time, rows.amount, np.ones(len(rows))
    )
    return examples[mature & (label != UNKNOWN)]
