"""Dense layers and an LSTM in numba, sixteen units at a time."""

import math
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from models.arrays import Matrix
from models.lanes import LANES, below, load, missing, multiply_add, spread, store, where

GROUP = 4 * LANES
"""A layer's outputs come in whole groups. An LSTM's group is the four gates of sixteen units."""
TILE_ROWS = 32
"""Rows that step together, so that one's arithmetic fills the waits of another."""

# tanh(x) is the odd terms over the even ones of the Padé approximant of exp(2x). Up to
# TANH_LIMIT, where tanh is 1 in float32, it is right to the last digits.
TANH_LIMIT = 8.5
_TERMS = [2**k * math.comb(13, k) / math.perm(26, k) for k in range(13, -1, -1)]
_ODD, _EVEN = tuple(_TERMS[::2]), tuple(_TERMS[1::2])

_compiled: Any = numba.njit(cache=True, nogil=True)
_inlined: Any = numba.njit(forceinline=True)


@_inlined  # type: ignore[untyped-decorator]
def _clip(x: Any, limit: float) -> Any:
    x = where(below(spread(limit), x), spread(limit), x)
    return where(below(x, spread(-limit)), spread(-limit), x)


@_inlined  # type: ignore[untyped-decorator]
def _tanh(x: Any) -> Any:
    x = _clip(x, TANH_LIMIT)
    square, odd, even = x * x, spread(_ODD[0]), spread(_EVEN[0])
    for k in range(1, len(_ODD)):
        odd = multiply_add(odd, square, spread(_ODD[k]))
        even = multiply_add(even, square, spread(_EVEN[k]))
    return x * odd / even


@_inlined  # type: ignore[untyped-decorator]
def _sigmoid(x: Any) -> Any:
    return multiply_add(_tanh(x * spread(0.5)), spread(0.5), spread(0.5))


@_inlined  # type: ignore[untyped-decorator]
def _group(inputs: Matrix, row: int, weights: Matrix, first: int, start: Matrix, at: int) -> Any:
    """The group of `inputs[row] @ weights` from column `first`, plus that of `start` from `at`."""
    a, b = load(start, at), load(start, at + LANES)
    c, d = load(start, at + 2 * LANES), load(start, at + 3 * LANES)
    for k in range(len(weights)):
        x, place = spread(inputs[np.uint64(row), k]), k * weights.shape[1] + first
        a = multiply_add(x, load(weights, place), a)
        b = multiply_add(x, load(weights, place + LANES), b)
        c = multiply_add(x, load(weights, place + 2 * LANES), c)
        d = multiply_add(x, load(weights, place + 3 * LANES), d)
    return a, b, c, d


@_compiled  # type: ignore[untyped-decorator]
def standardise(rows: Matrix, middle: Matrix, factor: Matrix, fill: Matrix, limit: float) -> Matrix:
    """Centre, scale and clip each column, whose three arrays are padded to whole lanes."""
    count, width = rows.shape
    # A row's last lanes reach into the next row, so both arrays have room to spare.
    raw, scaled = np.zeros(rows.size + LANES, np.float32), np.empty(rows.size + LANES, np.float32)
    for place, value in enumerate(rows.flat):
        raw[place] = value
    for row in range(count):
        for first in range(0, width, LANES):
            x = (load(raw, row * width + first) - load(middle, first)) * load(factor, first)
            x = where(missing(x), load(fill, first), _clip(x, limit))
            store(scaled, row * width + first, x)
    return scaled[: rows.size].reshape(rows.shape)


@_compiled  # type: ignore[untyped-decorator]
def dense(inputs: Matrix, weights: Matrix, bias: Matrix) -> Matrix:
    width = weights.shape[1]
    outputs = np.empty((len(inputs), width), np.float32)
    for row in range(len(inputs)):
        for first in range(0, width, GROUP):
            for part, sums in enumerate(_group(inputs, row, weights, first, bias, first)):
                store(outputs, row * width + first + part * LANES, sums)
    return outputs


@_compiled  # type: ignore[untyped-decorator]
def last_states(projected: Matrix, sequences: NDArray[np.int32], recurrent: Matrix) -> Matrix:
    """Run an LSTM whose steps' part in the gates is already worked out, once for each step.

    Gates are in ONNX's order: input, output, forget, cell.
    """
    units, width = recurrent.shape
    states = np.empty((len(sequences), units), np.float32)
    before = np.empty((TILE_ROWS, units), np.float32)
    after, cells = np.empty_like(before), np.empty_like(before)
    for start in range(0, len(sequences), TILE_ROWS):
        size = min(TILE_ROWS, len(sequences) - start)
        before[:] = cells[:] = 0
        for step in range(sequences.shape[1]):
            for row in range(size):
                source = sequences[start + row, step]
                if not 0 <= source < len(projected):
                    raise IndexError("A sequence names a step that is not there.")
                for first in range(0, width, GROUP):
                    at, own = source * width + first, row * units + first // 4
                    i, o, f, c = _group(before, row, recurrent, first, projected, at)
                    cell = multiply_add(_sigmoid(f), load(cells, own), _sigmoid(i) * _tanh(c))
                    store(cells, own, cell)
                    store(after, own, _sigmoid(o) * _tanh(cell))
            before, after = after, before
        for row in range(size):
            for unit in range(0, units, LANES):
                store(states, (start + row) * units + unit, load(before, row * units + unit))
    return states


@_compiled  # type: ignore[untyped-decorator]
def weighted_sums(inputs: Matrix, weights: Matrix, floor: float) -> NDArray[np.float64]:
    """Each row's product with `weights`, with every input raised to at least `floor`."""
    sums, parts = np.zeros(len(inputs)), np.empty(LANES, np.float32)
    for row in range(len(inputs)):
        total = spread(0)
        for first in range(0, len(weights), LANES):
            x = load(inputs, row * len(weights) + first)
            x = where(below(x, spread(floor)), spread(floor), x)
            total = multiply_add(x, load(weights, first), total)
        store(parts, 0, total)
        sums[row] = parts.sum()
    return sums
