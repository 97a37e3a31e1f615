"""How blocks of transactions stand against their columns' baselines, compiled."""

from collections.abc import Sequence

import numba
import numpy as np

from models.arrays import Flags, Floats, Ints, Matrix
from models.baseline import STATISTICS, STRAY_SHARE, Baseline


class BlockStatistics:
    def __init__(self, baselines: Sequence[Baseline]) -> None:
        self._counts = np.array([len(each.values) for each in baselines], np.int64)
        self._categorical = np.array([each.categorical for each in baselines], bool)
        self._spreads = np.array([each.rank_spread for each in baselines], float)
        self._curves = np.zeros((len(baselines), 3, self._counts.max(initial=0)))
        for (values, ranks, slopes), each in zip(self._curves, baselines, strict=True):
            count = len(each.values)
            values[:count], ranks[:count] = each.values, each.ranks
            slopes[: count - 1] = np.diff(each.ranks) / np.diff(each.values)

    def measure(self, blocks: Matrix | Floats) -> Floats:
        """From blocks by rows by columns, to blocks by columns by statistics."""
        found = np.empty((len(blocks), len(self._counts), len(STATISTICS)))
        rows = np.ascontiguousarray(blocks)
        _measure(rows, self._curves, self._counts, self._categorical, self._spreads, found)
        return found


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _measure(
    blocks: Matrix, curves: Floats, counts: Ints, categorical: Flags, spreads: Floats, found: Floats
) -> None:
    size = blocks.shape[1]
    column, ranked, below = np.empty(size), np.empty(size), np.empty(size, np.uint32)
    for b in range(len(blocks)):
        for c in range(len(counts)):
            values, ranks, slopes = curves[c, 0], curves[c, 1], curves[c, 2]
            least, most, unusual = values[0], values[counts[c] - 1], 0
            for i in range(size):
                column[i], below[i] = blocks[b, i, c], 0
            # A binary search for all rows in step, which leaves the processor nothing to guess.
            left = counts[c]
            while left > 1:
                half = np.uint32(left // 2)
                for i in range(size):
                    below[i] += half * np.uint32(values[np.uint32(below[i] + half)] <= column[i])
                left -= half
            for i in range(size):
                value, at = column[i], below[i]
                inside = min(max(value, least), most)
                rank = ranks[at] + slopes[at] * (inside - values[at])
                ranked[i] = 0.5 if np.isnan(value) else rank
                known = (value >= least) & (value <= most)
                unusual += values[at] != value if categorical[c] else not known
            found[b, c, 0] = ranked.mean()
            # Spread is relative, so that a rare flag that sticks shows as much as a busy column.
            found[b, c, 1] = min(ranked.std() / max(spreads[c], 0.1) / 2, 1)
            # The root makes a share's noise the same at every size, so that a small one counts.
            found[b, c, 2] = np.sqrt(max(unusual / size - STRAY_SHARE, 0))
