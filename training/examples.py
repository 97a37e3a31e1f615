"""Labelled features: what a recipe is fitted on and judged by."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from models.arrays import Flags, Floats, Selection
from models.features import Features, extract
from models.risk import Risk, Tally
from models.schema import Schema
from models.transactions import FRAUD, Dataset
from models.windows import Windows


@dataclass(frozen=True)
class Examples:
    """Transactions in time order."""

    schema: Schema
    features: Features
    fraud: Flags
    time: Floats
    amount: Floats
    emphasis: Floats
    """How much each row counts in fitting, 1 as a rule. Calibration and metrics ignore it."""

    def __len__(self) -> int:
        return len(self.fraud)

    def __getitem__(self, rows: Selection) -> Self:
        numbers = (column[rows] for column in (self.time, self.amount, self.emphasis))
        return type(self)(self.schema, self.features[rows], self.fraud[rows], *numbers)


def prepare(schema: Schema, dataset: Dataset, label_delay_s: float) -> Examples:
    """Every row of a data set, with the features that a scorer starting cold would give it.

    Each label counts towards its merchant's risk from `label_delay_s` after its transaction.
    Rows whose label is unknown come out as genuine: leave them out before fitting.
    """
    transactions = dataset.transactions
    risk = Risk(schema)
    if schema.merchant:
        known = transactions.merchant, transactions.time, dataset.label
        risk.add(Tally(schema).count_labels(*known, label_delay_s))
    features, _ = extract(transactions, Windows(schema), risk)
    amount, emphasis = transactions.amount(schema), np.ones(len(dataset))
    return Examples(schema, features, dataset.label == FRAUD, transactions.time, amount, emphasis)
