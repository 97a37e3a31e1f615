"""Exact SHAP values of a tree ensemble, in time linear in its number of nodes.

A leaf's Shapley values are integrals from 0 to 1 of a product that has a factor for each column
on the leaf's path. Sixteen lanes hold that product at the points of Gauss-Legendre quadrature,
which is exact up to 32 columns on a path, and far within float32's error beyond. Products go down
each tree, and their sums come back up.
"""

import numba
import numpy as np

from models.arrays import Floats, Matrix, Records
from models.lanes import LANES, load, multiply_add, spread, store
from models.tree_nodes import Forest

US_PER_NODE = 0.005
_ROOTS, _WEIGHTS = np.polynomial.legendre.leggauss(LANES)
_POINTS = ((_ROOTS + 1) / 2).astype(np.float32)
_EDGE = np.dtype([("node", "u4"), ("parent", "u4"), ("repeats", "u4"), ("share", "f4")])
"""The way into a node. `repeats` is the last edge above that tested the same column. Both it and
`parent` count from the tree's root, and the root itself stands for none."""


class TreeShap:
    def __init__(self, forest: Forest) -> None:
        self._forest = forest
        self._edges = np.zeros(len(forest.nodes), _EDGE)
        self._starts = _list_edges(forest.nodes, forest.splits, forest.roots, self._edges)
        self.cost_us = max(1.0, US_PER_NODE * len(forest.nodes))
        self(np.zeros((0, forest.width), np.float32))

    def __call__(self, matrix: Matrix) -> Floats:
        """What XGBoost's `pred_contribs` gives, without the bias."""
        own, rows = self._forest, self._forest.checked(matrix)
        lanes = _integrands(rows, own.nodes, own.splits, self._edges, self._starts, _POINTS)
        return np.asarray((lanes * (_WEIGHTS / 2)).sum(2))


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _list_edges(nodes: Records, splits: int, roots: Records, edges: Records) -> Records:
    """Fill `edges` a tree at a time, parents first. Returns where each tree starts, and the end."""
    starts, end = np.zeros(len(roots) + 1, np.int64), 0
    for tree in range(len(roots)):
        own, at, size = edges[end:], 0, 1
        own[0].node = roots[tree]
        while at < size:
            if own[at].node < splits:
                split, above = nodes[own[at].node], at
                while above and nodes[own[own[above].parent].node].column != split.column:
                    above = own[above].parent
                for child in (split.left, split.right):
                    edge = own[size]
                    edge.node, edge.parent, edge.repeats = child, at, above
                    edge.share = max(nodes[child].cover / max(split.cover, 1e-30), 1e-12)
                    size += 1
            at += 1
        end = starts[tree + 1] = end + size
    return starts


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _integrands(
    matrix: Matrix, nodes: Records, splits: int, edges: Records, starts: Records, points: Matrix
) -> Matrix:
    most = 1
    for tree in range(len(starts) - 1):
        most = max(most, starts[tree + 1] - starts[tree])
    # For an edge's column: whether the row meets all its tests so far, and what share of rows do.
    met, share = np.ones(most, np.float32), np.ones(most, np.float32)
    product = np.ones((most, LANES), np.float32)
    inverse, slope, total = np.ones_like(product), np.zeros_like(product), np.zeros_like(product)
    found = np.zeros((*matrix.shape, LANES), np.float32)
    t = load(points, 0)
    for row in range(len(matrix)):
        values, sums = matrix[row], found[row]
        for tree in range(len(starts) - 1):
            own = edges[starts[tree] : starts[tree + 1]]
            for at in range(1, len(own)):
                edge = own[np.uint64(at)]
                split = nodes[own[edge.parent].node]
                value = values[split.column]
                left = (value < split.value) | (np.isnan(value) & (split.missing_left != 0))
                a = met[np.uint64(at)] = met[edge.repeats] * np.float32(left == (at & 1 == 1))
                b = share[np.uint64(at)] = max(share[edge.repeats] * edge.share, np.float32(1e-30))
                factor = multiply_add(spread(a - b), t, spread(b))
                inverted = spread(1) / factor
                above = load(product, edge.parent * LANES) * load(inverse, edge.repeats * LANES)
                store(product, at * LANES, above * factor)
                store(inverse, at * LANES, inverted)
                store(slope, at * LANES, spread(a - b) * inverted)
                leaf = nodes[edge.node].value * np.float32(edge.node >= splits)
                store(total, at * LANES, above * factor * spread(leaf))
            for at in range(len(own) - 1, 0, -1):
                edge, below = own[np.uint64(at)], load(total, at * LANES)
                store(total, edge.parent * LANES, load(total, edge.parent * LANES) + below)
                change = load(slope, at * LANES) - load(slope, edge.repeats * LANES)
                place = nodes[own[edge.parent].node].column * LANES
                store(sums, place, multiply_add(below, change, load(sums, place)))
    return found
