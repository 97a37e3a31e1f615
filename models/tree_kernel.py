"""The sum of an XGBoost model's trees, for 64 rows at a time and with no branch on the data.

The rows that reach a split are the bits of one word. A split compares a whole column at once, and
queues those of its children that some row reaches. Most rows share a few paths, so most of a
forest is never visited.
"""

import numba
import numpy as np

from models.arrays import Floats, Matrix, Records
from models.lanes import LANES, below, load, missing, spread, store, where
from models.tree_nodes import Forest

ROWS = 4 * LANES


def margins(forest: Forest, matrix: Matrix) -> Floats:
    """What XGBoost predicts as the margin."""
    sums: Matrix = _sum_trees(forest.checked(matrix), forest.nodes, forest.splits, forest.roots)
    return np.add(sums, forest.base, dtype=np.float64)


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _sum_trees(matrix: Matrix, nodes: Records, splits: int, roots: Records) -> Matrix:
    count, width = matrix.shape
    sums = np.empty(count + ROWS, np.float32)
    columns = np.zeros((width, ROWS), np.float32)
    absent = np.zeros(width, np.int64)
    # Two queues in one array: splits from the start, and leaves from `first_leaf`.
    first_leaf = splits + 1
    queue = np.empty(len(nodes) + 2, np.uint32)
    reach = np.empty(len(nodes) + 2, np.int64)
    queue[: len(roots)] = roots
    for start in range(0, count, ROWS):
        size = min(ROWS, count - start)
        for row in range(size):
            for column in range(width):
                columns[column, row] = matrix[start + row, column]
        for column in range(width):
            absent[column] = 0
            for lane in range(0, ROWS, LANES):
                absent[column] |= np.int64(missing(load(columns, column * ROWS + lane))) << lane
        reach[: len(roots)] = -1 if size == ROWS else ~(-1 << size)

        at, end, leaves_end = 0, len(roots), first_leaf
        while at < end:
            split, rows = nodes[queue[np.uint64(at)]], reach[np.uint64(at)]
            at += 1
            left = absent[split.column] & split.missing_left
            for lane in range(0, ROWS, LANES):
                values = load(columns, split.column * ROWS + lane)
                left |= np.int64(below(values, spread(split.value))) << lane
            for child, own in ((split.left, rows & left), (split.right, rows & ~left)):
                is_split = child < splits
                place = np.uint64(end if is_split else leaves_end)
                queue[place], reach[place] = child, own
                end += (own != 0) & is_split
                leaves_end += (own != 0) & (not is_split)

        a = b = c = d = spread(0)
        for at in range(first_leaf, leaves_end):
            value, rows = spread(nodes[queue[np.uint64(at)]].value), reach[np.uint64(at)]
            a = where(rows, a + value, a)
            b = where(rows >> LANES, b + value, b)
            c = where(rows >> 2 * LANES, c + value, c)
            d = where(rows >> 3 * LANES, d + value, d)
        for part, total in enumerate((a, b, c, d)):
            store(sums, start + part * LANES, total)
    return sums[:count]
