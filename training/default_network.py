"""The default recipe's sequential channel."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from models.arrays import Flags, Floats
from models.features import Features
from models.model import compact
from models.parts import Part
from training.classifier import Classifier
from training.network_export import Squash, export_network

BATCH_FRAUDS, BATCH_GENUINE = 16, 240


class JoinedLstm(torch.nn.Module):
    def __init__(self, features: Features, units: int) -> None:
        super().__init__()
        width, step_width = features.matrix.shape[1], features.steps.shape[1]
        self.squash_row = Squash(features.matrix)
        self.squash_step = Squash(features.matrix[:, :step_width])
        self.lstm = torch.nn.LSTM(step_width, units)
        self.head = torch.nn.Sequential(
            torch.nn.Linear(units + width, 32), torch.nn.ReLU(), torch.nn.Linear(32, 1)
        )

    def forward(
        self, matrix: torch.Tensor, steps: torch.Tensor, sequences: torch.Tensor
    ) -> torch.Tensor:
        return self.squashed(self.squash_row(matrix), self.squash_step(steps)[sequences.T])

    def squashed(self, matrix: torch.Tensor, windows: torch.Tensor) -> torch.Tensor:
        _, (state, _) = self.lstm(windows)
        logits: torch.Tensor = self.head(torch.cat([state[0], matrix], 1))[:, 0]
        return logits


@dataclass
class DefaultNetwork(Classifier):
    """An LSTM over the last 10 transactions, whose last state is joined to the current row."""

    units: int = 16
    batches: int = 300
    rate: float = 0.005
    seed: int = 0

    reads_sequences = True

    def fit(self, X: Features, y: Flags, sample_weight: Floats | None = None) -> Self:
        torch.set_num_threads(1)
        torch.manual_seed(self.seed)
        random = np.random.default_rng(self.seed)
        weight = np.ones(len(y)) if sample_weight is None else sample_weight
        draws = [
            random.choice(len(y), (self.batches, size), p=weight * own / weight[own].sum())
            for own, size in ((y, BATCH_FRAUDS), (~y, BATCH_GENUINE))
        ]
        target = (torch.arange(BATCH_FRAUDS + BATCH_GENUINE) < BATCH_FRAUDS).float()
        network = self.network_ = JoinedLstm(X, self.units)
        matrix = network.squash_row(torch.from_numpy(X.matrix))
        steps = network.squash_step(torch.from_numpy(X.steps))
        optimizer = torch.optim.AdamW(network.parameters(), self.rate, weight_decay=0.1)
        for done, rows in enumerate(np.hstack(draws)):
            optimizer.param_groups[0]["lr"] = self.rate * (1 - done / self.batches)
            logits = network.squashed(matrix[rows], steps[X.sequences[rows].T])
            optimizer.zero_grad()
            torch.autograd.backward(
                torch.nn.functional.binary_cross_entropy_with_logits(logits, target)
            )
            optimizer.step()
        self.example_ = compact(X[:2])
        return self

    def decision_function(self, X: Features) -> Floats:
        with torch.no_grad():
            logits = self.network_(*map(torch.from_numpy, (X.matrix, X.steps, X.sequences)))
        return np.asarray(logits, np.float64)

    def export(self, files: dict[str, bytes]) -> Part:
        return export_network(self.network_, vars(self.example_), files)
