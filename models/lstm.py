"""The default sequential channel: stored as an ONNX graph, and served from that graph's weights."""

import msgspec
import numpy as np

from models.arrays import Floats, Matrix
from models.features import Features
from models.lanes import LANES
from models.lstm_kernel import GROUP, dense, last_states, standardise, weighted_sums
from models.onnx_weights import read_weights
from models.runner import Files, Runner

SCALING = ("middle", "factor", "fill")


class Lstm(msgspec.Struct, frozen=True, tag="lstm"):
    """One LSTM layer, whose last state may join the transaction's features in a hidden layer.

    As a `Network`, the same file gives the same log-odds in ONNX Runtime.
    """

    file: str

    def load(self, files: Files) -> Runner:
        return LstmRunner(files[self.file])


def _padded(array: Matrix, *multiples: int) -> Matrix:
    """With zeros at the end of each axis, up to a multiple. A unit of zeros stays at zero."""
    return np.pad(array, [(0, -size % m) for size, m in zip(array.shape, multiples, strict=True)])


def _grouped(gates: Matrix) -> Matrix:
    """From a row for each gate and unit, to the kernel's columns."""
    inputs = gates.shape[1]
    groups = _padded(gates.reshape(4, -1, inputs), 1, LANES, 1).reshape(4, -1, LANES, inputs)
    return np.ascontiguousarray(groups.transpose(3, 1, 0, 2).reshape(inputs, -1))


class _Scaling:
    def __init__(self, weights: dict[str, Matrix], prefix: str) -> None:
        self.width, self._limit = len(weights[f"{prefix}middle"]), float(weights["limit"])
        self._columns = [_padded(weights[prefix + name], LANES) for name in SCALING]

    def __call__(self, rows: Matrix) -> Matrix:
        if rows.shape[1] != self.width:
            raise ValueError(f"The network takes {self.width} columns, not {rows.shape[1]}.")
        rows = np.ascontiguousarray(rows, np.float32)
        scaled: Matrix = standardise(rows, *self._columns, self._limit)
        return scaled


class LstmRunner(Runner):
    def __init__(self, graph: bytes) -> None:
        own = read_weights(graph)
        self._scale_step = _Scaling(own, "step_")
        self._scale_row = _Scaling(own, "") if "hidden" in own else None
        self._project = _grouped(own["W"][0]), _grouped(own["B"].reshape(2, -1, 1).sum(0))[0]
        self._recurrent = _padded(_grouped(own["R"][0]), LANES, 1)
        self._state_out, self._bias = _padded(own["state_out"], LANES), own["bias"].item()
        if self._scale_row:
            state, row = np.split(_padded(own["hidden"], 1, GROUP), [len(own["state_out"])])
            weights = np.vstack([_padded(state, LANES, 1), row])
            self._hidden = weights, _padded(own["hidden_bias"], GROUP)
            self._hidden_out = _padded(own["hidden_out"], GROUP)
        # Loading the compiled code now keeps it out of the first batch's time.
        widths = (self._scale_row or self._scale_step).width, self._scale_step.width
        matrix, steps = (np.zeros((1, width), np.float32) for width in widths)
        self.logits(Features(matrix, steps, np.zeros((1, 1), np.int32)))

    def logits(self, features: Features) -> Floats:
        projected = dense(self._scale_step(features.steps), *self._project)
        states = last_states(projected, np.ascontiguousarray(features.sequences), self._recurrent)
        logits: Floats = weighted_sums(states, self._state_out, -np.inf) + self._bias
        if self._scale_row:
            joined = np.concatenate([states, self._scale_row(features.matrix)], axis=1)
            logits += weighted_sums(dense(joined, *self._hidden), self._hidden_out, 0.0)
        return logits
