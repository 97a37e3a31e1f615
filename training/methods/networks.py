"""The papers' torch networks: one over a card's last transactions, one over a feature vector."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from torch import Tensor, nn

from models.arrays import Flags, Floats, Matrix
from models.features import Features
from models.model import compact
from models.parts import Part
from training.classifier import Classifier
from training.methods.bounds import Count, Share, Units
from training.network_export import Squash, export_network

BATCH_ROWS, LEAST_OF_A_CLASS = 128, 4
SCORED_AT_ONCE = 2048
_CELLS: dict[str, Any] = {"lstm": nn.LSTM, "gru": nn.GRU, "rnn": nn.RNN}


class AttentiveRecurrent(nn.Module):
    """Two bidirectional layers, joined to their self-attention, then one more and two dense."""

    def __init__(self, matrix: Matrix, cell: str, units: int) -> None:
        super().__init__()
        half = max(1, units // 2)
        self.squash = Squash(matrix)
        self.both_ways = _CELLS[cell](
            matrix.shape[1], half, 2, batch_first=True, bidirectional=True, dropout=0.2
        )
        self.norm = nn.BatchNorm1d(2 * half)
        self.onward = _CELLS[cell](4 * half, units, batch_first=True)
        self.head = nn.Sequential(
            nn.Dropout(0.2), nn.Linear(units, 32), nn.ReLU(), nn.Linear(32, 1)
        )
        self.sharpness = (2 * half) ** -0.5

    def forward(self, matrix: Tensor, steps: Tensor, sequences: Tensor) -> Any:
        # Earlier steps lack the columns that only a transaction being scored has.
        past = steps[sequences[:, :-1].long()]
        past = nn.functional.pad(past, (0, matrix.shape[1] - past.shape[2]), value=np.nan)
        states, _ = self.both_ways(self.squash(torch.cat([past, matrix[:, None]], 1)))
        states = self.norm(states.transpose(1, 2)).transpose(1, 2)
        attention = torch.softmax(states @ states.transpose(1, 2) * self.sharpness, 2)
        states, _ = self.onward(torch.cat([states, attention @ states], 2))
        return self.head(states[:, -1])[:, 0]


class VectorNetwork(nn.Module):
    """Reads the columns as a sequence: three convolutions, two BiLSTMs with attention, or both."""

    def __init__(self, matrix: Matrix, units: int, *, convolve: bool, recur: bool) -> None:
        super().__init__()
        self.squash, self.convolutions = Squash(matrix), nn.Sequential()
        length, depth = matrix.shape[1], 1
        for layer, filters in enumerate((32, 64, 128) if convolve else ()):
            # With 17 columns the lengths are the paper's: 15, 7, 5, 2, 2, 1.
            padding = int(layer == 2 or length < 4)
            length += 2 * padding - 2
            pool = min(2, length)
            convolution = nn.Conv1d(depth, filters, 3, padding=padding)
            self.convolutions.extend(
                nn.Sequential(convolution, nn.ReLU(), nn.BatchNorm1d(filters), nn.MaxPool1d(pool))
            )
            length, depth = length // pool, filters
        self.recurrent = nn.ModuleList()
        for size in (units, max(1, units // 2)) if recur else ():
            self.recurrent.append(nn.LSTM(depth, size, batch_first=True, bidirectional=True))
            depth = 2 * size
        self.dropout = nn.Dropout(0.5)
        self.attention = nn.Linear(depth, 1) if recur else None
        self.head = nn.Sequential(
            nn.Linear(depth if recur else depth * length, 64),
            nn.ReLU(),
            nn.Dropout(0.5),
            nn.Linear(64, 32),
            nn.ReLU(),
            nn.Linear(32, 1),
        )

    def forward(self, matrix: Tensor) -> Any:
        states = self.convolutions(self.squash(matrix)[:, None]).transpose(1, 2)
        for layer in self.recurrent:
            states = self.dropout(layer(states)[0])
        if self.attention is not None:
            states = (torch.softmax(torch.tanh(self.attention(states)), 1) * states).sum(1)
        return self.head(states.flatten(1))[:, 0]


@dataclass
class Trained(Classifier):
    """Adam on a fixed number of batches, each of which holds a few frauds."""

    batches: Count = 300
    rate: Share = 0.003
    seed: int = 0

    def make(self, X: Any) -> nn.Module:
        raise NotImplementedError

    def inputs(self, X: Any) -> dict[str, Any]:
        return {"matrix": X}

    def _forward(self, X: Any) -> Tensor:
        logits: Tensor = self.network_(*map(torch.from_numpy, self.inputs(X).values()))
        return logits

    def fit(self, X: Any, y: Flags, sample_weight: Floats | None = None) -> Self:
        torch.set_num_threads(1)
        torch.manual_seed(self.seed)
        random = np.random.default_rng(self.seed)
        weight = np.ones(len(y)) if sample_weight is None else sample_weight
        frauds = np.clip(
            round(y.mean() * BATCH_ROWS), LEAST_OF_A_CLASS, BATCH_ROWS - LEAST_OF_A_CLASS
        )
        draws = [
            random.choice(len(y), (self.batches, size), p=weight * own / weight[own].sum())
            for own, size in ((y, frauds), (~y, BATCH_ROWS - frauds))
        ]
        self.network_ = self.make(X)
        optimizer = torch.optim.Adam(self.network_.parameters(), self.rate, fused=True)
        for done, rows in enumerate(np.hstack(draws)):
            optimizer.param_groups[0]["lr"] = self.rate * (1 - done / self.batches)
            optimizer.zero_grad()
            target = torch.from_numpy(y[rows]).float()
            loss = nn.functional.binary_cross_entropy_with_logits(self._forward(X[rows]), target)
            torch.autograd.backward(loss)
            optimizer.step()
        self.network_.eval()
        self.example_ = self.inputs(X[:2])
        return self

    def decision_function(self, X: Any) -> Floats:
        starts = range(0, len(X), SCORED_AT_ONCE)
        with torch.no_grad():
            chunks = [self._forward(X[start : start + SCORED_AT_ONCE]) for start in starts]
        return np.asarray(torch.cat(chunks).numpy(), np.float64)

    def export(self, files: dict[str, bytes]) -> Part:
        return export_network(self.network_, self.example_, files)


@dataclass
class Recurrent(Trained):
    """A bidirectional recurrent network with self-attention, over the last 10 transactions."""

    cell: Literal["lstm", "gru", "rnn"] = "lstm"
    units: Units = 64

    reads_sequences = True

    def make(self, X: Features) -> nn.Module:
        return AttentiveRecurrent(X.matrix, self.cell, self.units)

    def inputs(self, X: Features) -> dict[str, Any]:
        return vars(compact(X))


@dataclass
class CnnBilstm(Trained):
    """Convolutions, BiLSTMs and attention over one transaction's columns."""

    units: Units = 128

    convolve: ClassVar[bool] = True
    recur: ClassVar[bool] = True

    def make(self, X: Matrix) -> nn.Module:
        return VectorNetwork(X, self.units, convolve=self.convolve, recur=self.recur)


class Cnn(CnnBilstm):
    """The convolutions of cnn-bilstm alone."""

    recur = False


class Bilstm(CnnBilstm):
    """The BiLSTMs and attention of cnn-bilstm alone."""

    convolve = False
