"""A file's labels as the verdicts that a team would get."""

from dataclasses import dataclass

from models.transactions import FRAUD, UNKNOWN, Dataset
from training.entries import Verdicts


@dataclass(frozen=True)
class Labelling:
    delay_s: float
    fraud_only: bool = False

    def verdicts(self, dataset: Dataset) -> Verdicts:
        told = dataset.label == FRAUD if self.fraud_only else dataset.label != UNKNOWN
        batch = dataset.transactions
        return Verdicts(
            batch.id[told], dataset.label[told] == FRAUD, batch.time[told] + self.delay_s
        )
