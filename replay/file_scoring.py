"""Scoring a file as the live scorer would."""

from dataclasses import replace

import numpy as np

from models.features import extract
from models.model import Scores
from models.risk import Risk, Tally
from models.transactions import FRAUD, Dataset
from models.version import Version
from models.windows import Windows
from training.entries import Entries
from training.ledger import Ledger
from training.warm_start import count_labels, earlier_rows

BATCH_ROWS = 16_384


def score_dataset(version: Version, ledger: Ledger, dataset: Dataset) -> Scores:
    """Scores in the data set's order, with windows that start from the ledger."""
    batch = dataset.transactions
    windows = Windows(ledger.schema)
    windows.log.append(earlier_rows(ledger, batch.time[0]))
    risk = Risk(ledger.schema)
    if ledger.schema.merchant:
        # As on the stream, a transaction with no label counts as genuine after the delay.
        label = (dataset.label == FRAUD).astype(np.int8)
        history = ledger.history()
        own = Entries.history(ledger.schema, batch, np.empty((len(batch), 0), np.float32), label)
        tally, delay_s = Tally(ledger.schema), version.manifest.label_delay_s
        known = Entries.merged([own, replace(history, features=history.features[:, :0])])
        risk.add(count_labels(tally, known, delay_s))
    parts = (batch[start : start + BATCH_ROWS] for start in range(0, len(batch), BATCH_ROWS))
    return Scores.concat([version.model.score(extract(part, windows, risk)[0]) for part in parts])
