"""The ledger as examples: every row whose label can be trusted at a given time."""

from collections import deque
from collections.abc import Callable, Iterable

import numpy as np

from models.features import with_sequences
from models.manifest import Manifest
from models.transactions import FRAUD, UNKNOWN
from training.entries import Entries, Verdicts
from training.examples import Examples
from training.label_join import LabelJoin
from training.policy import Policy

MAX_STREAM_ROWS = 5_000_000


def settled_examples(
    champion: Manifest,
    history: Entries,
    stream: Callable[[], Iterable[Entries]],
    verdicts: Iterable[Verdicts],
    now_s: float,
    policy: Policy,
) -> Examples:
    """History and the stream's latest mature rows. `stream` gives its parts, and is read twice.

    Rows that are not mature are left out even if labelled: only their frauds would be.
    """
    join = LabelJoin(history, champion.label_delay_s, policy)
    for part in stream():
        join.add(part)
    join.settle(verdicts, now_s)
    # Past the retention, a row may have outlived its verdict.
    since_s, until_s = (
        now_s - policy.retention_s,
        max(now_s - join.maturity_s, champion.data.last_s),
    )

    parts, count = deque[Entries](), 0
    for part in stream():
        parts.append(part[(part.time >= since_s) & (part.time <= until_s) & join.counts(part)])
        count += len(parts[-1])
        while count - len(parts[0]) >= MAX_STREAM_ROWS:
            count -= len(parts.popleft())
    rows = Entries.merged([history, *parts])
    label = join.labels(rows)
    features = with_sequences(champion.schema, rows.card, rows.time, rows.features)
    examples = Examples(
        champion.schema, features, label == FRAUD, rows.time, rows.amount, np.ones(len(rows))
    )
    return examples[(rows.time <= until_s) & (label != UNKNOWN)]
