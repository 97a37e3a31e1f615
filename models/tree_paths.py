"""Each column's part in a forest's output: how the expected output changes along a row's paths."""

import numba
import numpy as np

from models.arrays import Floats, Matrix, Records
from models.tree_nodes import Forest


def path_shares(forest: Forest, matrix: Matrix) -> Floats:
    """What XGBoost's `approx_contribs` gives, without the bias."""
    shares: Matrix = _walk(forest.checked(matrix), forest.nodes, forest.splits, forest.roots)
    return shares.astype(np.float64)


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _walk(matrix: Matrix, nodes: Records, splits: int, roots: Records) -> Matrix:
    expected = np.empty(len(nodes), np.float32)
    for at in range(splits, len(nodes)):
        expected[at] = nodes[at].value
    # Pruning and re-use of nodes may number a child before its parent, so go by the links.
    order, size = np.empty(len(nodes), np.uint32), len(roots)
    order[:size] = roots
    for at in range(splits):
        if at < size:
            for child in (nodes[order[at]].left, nodes[order[at]].right):
                order[size] = child
                size += child < splits
    for at in range(size - 1, -1, -1):
        split = nodes[order[at]]
        total = expected[split.left] * nodes[split.left].cover
        total += expected[split.right] * nodes[split.right].cover
        expected[order[at]] = total / max(split.cover, np.float32(1e-30))

    shares = np.zeros(matrix.shape, np.float32)
    for root in roots:
        for row in range(len(matrix)):
            node = root
            while node < splits:
                split = nodes[node]
                value = matrix[row, split.column]
                left = (value < split.value) | (np.isnan(value) & (split.missing_left != 0))
                child = split.left if left else split.right
                shares[row, split.column] += expected[child] - expected[node]
                node = child
    return shares
