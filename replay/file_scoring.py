"""Scoring a file as the live scorer would."""

from itertools import chain

import numpy as np

from models.features import extract
from models.model import Scores
from models.risk import Risk, Tally
from models.transactions import Dataset
from models.version import Version
from models.windows import Windows
from replay.ahead import ahead
from replay.labels import Labelling
from training.entries import Entries
from training.label_join import LabelJoin
from training.ledger import Ledger
from training.policy import Policy
from training.warm_start import count_labels, count_outcomes, earlier_rows

BATCH_ROWS = 16_384


def score_dataset(
    version: Version, ledger: Ledger, dataset: Dataset, policy: Policy | None = None
) -> Scores:
    """Scores in the data set's order, with windows and merchant risk that start from the ledger."""
    batch = dataset.transactions
    windows, risk = Windows(ledger.schema), Risk(ledger.schema)
    windows.log.append(earlier_rows(ledger, batch.time[0]))
    if ledger.schema.merchant:
        _fill(risk, version, ledger, dataset, policy or Policy())
    parts = (batch[start : start + BATCH_ROWS] for start in range(0, len(batch), BATCH_ROWS))
    features = (extract(part, windows, risk)[0] for part in parts)
    return Scores.concat(list(ahead(version.model.score, features)))


def _fill(risk: Risk, version: Version, ledger: Ledger, dataset: Dataset, policy: Policy) -> None:
    """With what the monitor would publish if the file followed the stream's earlier rows."""
    batch, delay_s, history = dataset.transactions, version.manifest.label_delay_s, ledger.history()
    tally, join = Tally(ledger.schema), LabelJoin(history, delay_s, policy)
    risk.add(count_labels(tally, history, delay_s))
    for entries in ledger.all_entries():
        join.add(entries[entries.time < batch.time[0]])
    unscored = (
        np.empty((len(batch), 0), np.float32),
        np.zeros(len(batch)),
        np.zeros(len(batch), bool),
    )
    join.add(Entries.decided(ledger.schema, batch, *unscored, version.name))
    verdicts = chain(ledger.all_verdicts(), [Labelling(delay_s).verdicts(dataset)])
    risk.add(count_outcomes(tally, join.settle(verdicts, batch.time[-1])))
