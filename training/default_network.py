"""The default recipe's sequential channel."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import msgspec
import numpy as np
import torch
from torch.optim.adamw import adamw

from models.arrays import Flags, Floats, Ints, Matrix
from models.features import Features
from models.lstm import SCALING
from models.parts import Part
from training.classifier import Classifier
from training.hard_rows import sample_hard_rows
from training.lstm_export import export_lstm, onnx_gates

BATCH_FRAUDS, BATCH_GENUINE = 32, 192
FRAUD_BOOST = 4
"""How many times their true share frauds count for. More would blur the highest scores."""
UNIT, LIMIT = 4, 1.5
"""An input is measured in this many standard deviations, and cut at this many of those."""
FEW_FRAUDS, MOST_PLENTY = 400, 3
"""The settings suit up to this many frauds. More of them bear longer, bolder and less noisy
training, in proportion and up to this many times."""
STATE_GAIN, STATE_DROPOUT = 0.5, 0.4
"""They make the past earn its say: where it holds nothing, it would only add noise."""
SCALING_ROWS = 20_000
ADAMW: dict[str, Any] = {
    "weight_decay": 0.02,
    "beta1": 0.9,
    "beta2": 0.999,
    "eps": 1e-8,
    "amsgrad": False,
    "maximize": False,
    "fused": True,
}


class Standardise(torch.nn.Module):
    """Centre, scale and clip each column. What stands for a missing value is learnt."""

    middle: torch.Tensor
    factor: torch.Tensor

    def __init__(self, matrix: Matrix) -> None:
        super().__init__()
        middle, factor = np.zeros((2, matrix.shape[1]), np.float32)
        for number, column in enumerate(matrix[:: 1 + len(matrix) // SCALING_ROWS].T):
            known = column[~np.isnan(column)].astype(np.float64)
            if len(known):
                low, middle[number], high = np.percentile(known, [5, 50, 95])
                # The middle 90% of a normal distribution is 3.29 standard deviations wide.
                # A column that is nearly always the same, like a fraud rate, needs its tail too.
                spread = (
                    max((high - low) / 3.29, known.clip(*np.percentile(known, [0.2, 99.8])).std())
                    or known.std()
                )
                factor[number] = 1 / (UNIT * spread) if spread > 1e-12 else 0
        self.register_buffer("middle", torch.from_numpy(middle))
        self.register_buffer("factor", torch.from_numpy(factor))
        self.fill = torch.nn.Parameter(torch.zeros(len(middle)))

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        scaled = ((rows - self.middle) * self.factor).clamp_(-LIMIT, LIMIT)
        return torch.where(scaled.isnan(), self.fill, scaled) if scaled.sum().isnan() else scaled


class JoinedLstm(torch.nn.Module):
    def __init__(self, features: Features, units: int, hidden: int, noise: float) -> None:
        super().__init__()
        width, step_width = features.matrix.shape[1], features.steps.shape[1]
        self.noise = noise
        self.scale_step = Standardise(features.matrix[:, :step_width])
        self.lstm = torch.nn.LSTM(step_width, units)
        self.state_out = torch.nn.Linear(units, 1)
        self.hidden = torch.nn.Linear(units + width, hidden) if hidden else None
        if hidden:
            self.scale_row = Standardise(features.matrix)
            self.hidden_out = torch.nn.Linear(hidden, 1, bias=False)

    def forward(self, features: Features) -> torch.Tensor:
        windows = self.scale_step(torch.from_numpy(features.steps[features.sequences.T]))
        if self.hidden is None:
            return torch.flatten(self.state_out(self.lstm(windows)[0][-1]))
        row = self.scale_row(torch.from_numpy(features.matrix))
        if self.training:
            # With few frauds, a network would learn each one's neighbours and digits by heart.
            row = row + self.noise * torch.randn_like(row)
            windows = windows + 2 * self.noise * torch.randn_like(windows)
        state = STATE_GAIN * self.lstm(windows)[0][-1]
        state = torch.nn.functional.dropout(state, STATE_DROPOUT, self.training)
        active = self.hidden(torch.cat([state, row], 1)).relu()
        return torch.flatten(self.state_out(state) + self.hidden_out(active))

    def named_weights(self) -> dict[str, Matrix]:
        own = {name: tensor.numpy() for name, tensor in self.state_dict().items()}
        weights = {
            "limit": np.array(LIMIT, np.float32),
            "W": onnx_gates(own["lstm.weight_ih_l0"]),
            "R": onnx_gates(own["lstm.weight_hh_l0"]),
            "B": np.hstack([onnx_gates(own[f"lstm.bias_{side}_l0"]) for side in ("ih", "hh")]),
            "state_out": own["state_out.weight"][0],
            "bias": own["state_out.bias"],
        }
        weights |= {f"step_{name}": own[f"scale_step.{name}"] for name in SCALING}
        if self.hidden is not None:
            weights |= {name: own[f"scale_row.{name}"] for name in SCALING}
            state, row = np.split(own["hidden.weight"].T, [self.lstm.hidden_size])
            weights["hidden"] = np.vstack([STATE_GAIN * state, row])
            weights["state_out"] = STATE_GAIN * weights["state_out"]
            weights["hidden_bias"] = own["hidden.bias"]
            weights["hidden_out"] = own["hidden_out.weight"][0]
        return weights


class AdamW:
    """torch's own step. Its optimizer classes import its compiler, which takes over 3 seconds."""

    def __init__(self, network: torch.nn.Module) -> None:
        self._states = [
            (tensor, torch.zeros_like(tensor), torch.zeros_like(tensor), torch.zeros(()))
            for tensor in network.parameters()
        ]

    def descend(self, loss: torch.Tensor, rate: float) -> None:
        slopes = torch.autograd.grad(loss, [own[0] for own in self._states], allow_unused=True)
        used = [
            (s.contiguous(), *own)
            for s, own in zip(slopes, self._states, strict=True)
            if s is not None
        ]
        gradients, tensors, means, squares, steps = map(list, zip(*used, strict=True))
        with torch.no_grad():
            adamw(tensors, gradients, means, squares, [], steps, lr=rate, **ADAMW)


@dataclass
class DefaultNetwork(Classifier):
    """An LSTM over the last 10 transactions, whose last state joins the current one's features.

    With `hidden = 0` it is a plain LSTM: the score is read from the last state alone.
    """

    units: Annotated[int, msgspec.Meta(ge=1, le=1024)] = 16
    hidden: Annotated[int, msgspec.Meta(ge=0, le=4096)] = 64
    batches: Annotated[int, msgspec.Meta(ge=1)] = 300
    rate: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.012
    noise: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.1
    seed: int = 0

    reads_sequences = True

    def fit(self, X: Features, y: Flags, sample_weight: Floats | None = None) -> Self:
        torch.set_num_threads(1)
        torch.manual_seed(self.seed)
        emphasis = np.ones(len(y)) if sample_weight is None else sample_weight
        odds = min(1.0, FRAUD_BOOST * emphasis[y].sum() / emphasis[~y].sum())
        plenty = float(np.clip(min(y.sum(), (~y).sum()) / FEW_FRAUDS, 1, MOST_PLENTY))
        batches, weights = self._draw(X.matrix, y, emphasis, odds, int(self.batches * plenty))
        target = (torch.arange(BATCH_FRAUDS + BATCH_GENUINE) < BATCH_FRAUDS).float()
        network = self.network_ = JoinedLstm(X, self.units, self.hidden, self.noise / plenty)
        # Starting at the base rate keeps the first steps from killing the hidden units.
        torch.nn.init.constant_(network.state_out.bias, np.log(odds))
        optimizer = AdamW(network)
        for done, (rows, weight) in enumerate(zip(batches, weights, strict=True)):
            loss = torch.nn.functional.binary_cross_entropy_with_logits
            rate = self.rate * plenty * (1 - done / len(batches))
            optimizer.descend(loss(network(X[rows]), target, weight), rate)
        network.eval()
        return self

    def _draw(
        self, X: Matrix, y: Flags, emphasis: Floats, odds: float, count: int
    ) -> tuple[Ints, torch.Tensor]:
        """Each batch's rows, frauds first, and their weights in the loss."""
        random = np.random.default_rng(self.seed)
        rows, weight = sample_hard_rows(X, y, emphasis, self.seed)
        fraud = y[rows]
        shares = weight[fraud] / weight[fraud].sum()
        frauds = random.choice(rows[fraud], (count, BATCH_FRAUDS), p=shares)
        genuine = random.choice(np.flatnonzero(~fraud), (count, BATCH_GENUINE))
        weights = [
            np.full(frauds.shape, odds * BATCH_GENUINE / BATCH_FRAUDS),
            weight[genuine] / weight[~fraud].mean(),
        ]
        return np.hstack([frauds, rows[genuine]]), torch.from_numpy(np.hstack(weights)).float()

    def decision_function(self, X: Features) -> Floats:
        with torch.no_grad():
            return np.asarray(self.network_(X), np.float64)

    def export(self, files: dict[str, bytes]) -> Part:
        return export_lstm(self.network_.named_weights(), files)
