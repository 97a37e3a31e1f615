"""The default network as an ONNX graph whose weights have fixed names, for `models.lstm`."""

from collections.abc import Mapping

import numpy as np
import onnx

from models.arrays import Matrix
from models.lstm import Lstm
from training.steps import store

_SCALE = """
    {0}_centred = Sub({0}, {1}middle)
    {0}_scaled = Mul({0}_centred, {1}factor)
    {0}_clipped = Clip({0}_scaled, floor, limit)
    {0}_missing = IsNaN({0}_scaled)
    {0}_in = Where({0}_missing, {1}fill, {0}_clipped)
"""
_RECUR = """
    order = Transpose(sequences)
    windows = Gather(steps_in, order)
    all_states, last = LSTM <hidden_size = {units}> (windows, W, R, B)
    state = Flatten <axis = 2> (last)
    direct = MatMul(state, state_out)
"""
_JOINED = """
    joined = Concat <axis = 1> (state, matrix_in)
    sums = Gemm(joined, hidden, hidden_bias)
    active = Relu(sums)
    through = MatMul(active, hidden_out)
    logits = Sum(direct, through, bias)
"""


def onnx_gates(gates: Matrix) -> Matrix:
    """From torch's order of an LSTM's gates to ONNX's."""
    entry, forget, cell, output = np.split(gates, 4)
    return np.concatenate([entry, output, forget, cell])[None]


def export_lstm(weights: Mapping[str, Matrix], files: dict[str, bytes]) -> Lstm:
    """`weights` holds every tensor that the graph's text names and does not compute."""
    inputs = f"float[S, {weights['W'].shape[2]}] steps, int32[N, T] sequences"
    body = "floor = Neg(limit)" + _SCALE.format("steps", "step_")
    body += _RECUR.format(units=len(weights["state_out"]))
    if "hidden" in weights:
        inputs += f", float[N, {len(weights['middle'])}] matrix"
        body += _SCALE.format("matrix", "") + _JOINED
    else:
        body += "logits = Add(direct, bias)"
    graph = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": 17]> lstm ({inputs}) => (float[N] logits) {{{body}}}'
    )
    tensors = (onnx.numpy_helper.from_array(array, name) for name, array in weights.items())
    graph.graph.initializer.extend(tensors)
    return Lstm(store(files, graph.SerializeToString(), "onnx"))
