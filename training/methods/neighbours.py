"""Exact nearest neighbours, looked for only where they may be of the other class."""

import numpy as np
from scipy.spatial import KDTree

from models.arrays import Flags, Ints, Matrix

ROUGHNESS = 3


def neighbours_at_border(X: Matrix, y: Flags, count: int) -> Ints:
    """Each row's `count` nearest others, or itself that often where all are surely of its class.

    A rough search bounds how far a row's own kind lie. If the other class has no row within the
    bound, as for 99% of card transactions, the costly exact search is spared.
    """
    trees = [_tree(np.unique(X[members], axis=0)) for members in (y, ~y)]
    doubtful = np.zeros(len(y), bool)
    for members, own, other in zip((y, ~y), trees, trees[::-1], strict=True):
        bound = own.query(X[members], [count + 1], eps=ROUGHNESS)[0][:, 0]
        doubtful[members] = other.query_ball_point(X[members], bound, return_length=True) > 0
    near = np.arange(len(y)).repeat(count).reshape(-1, count)
    near[doubtful] = nearest(X, X[doubtful], count + 1)[:, 1:]
    return near


def nearest(X: Matrix, queries: Matrix, count: int) -> Ints:
    # A tree cannot split equal rows, so it holds each once, and copies are counted out afterwards.
    points, owner, copies = np.unique(X, axis=0, return_inverse=True, return_counts=True)
    wanted = np.arange(count)
    _, found = _tree(points).query(queries, wanted[: len(points)] + 1)
    ends = np.cumsum(copies[found], axis=1)
    which = (ends[:, None, :] <= wanted[:, None]).sum(2)
    point = np.take_along_axis(found, which, 1)
    from_end = np.take_along_axis(ends, which, 1) - wanted
    rows: Ints = np.argsort(owner, kind="stable")[np.cumsum(copies)[point] - from_end]
    return rows


def _tree(points: Matrix) -> KDTree:
    return KDTree(points, leafsize=32, balanced_tree=False)
