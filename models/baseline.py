"""How a column normally behaves, a block of transactions at a time."""

from typing import Self

import msgspec
import numpy as np

from models.arrays import Floats, Matrix

BLOCK_ROWS = 500
STRAY_SHARE = 0.005
"""A record-breaking value now and then is normal."""
STATISTICS = ("level", "spread", "unusual")
"""Mean rank, spread of ranks, and the share that is missing or was never seen. All in [0, 1]."""


def mid_ranks(ordered: Floats, values: Floats) -> Floats:
    """The share of `ordered` below each value, where an equal one counts half."""
    sides = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    return sides / (2 * len(ordered))


class Baseline(msgspec.Struct, frozen=True):
    """`low` and `high` bound each statistic over the blocks seen, so they span day and night."""

    categorical: bool
    values: list[float]
    ranks: list[float]
    rank_spread: float
    low: list[float] = []
    high: list[float] = []
    typical: list[float] = []

    @classmethod
    def of(cls, column: Matrix | Floats, *, categorical: bool = False) -> Self:
        # It imports numba, which a command that only reads a manifest can do without.
        from models.block_statistics import BlockStatistics

        known = np.sort(column[~np.isnan(column)].astype(np.float64))
        if not len(known):
            known = np.zeros(1)
        places = np.linspace(0, len(known) - 1, 4097 if categorical else 129).astype(np.int64)
        values = np.unique(known[places])
        ranks = mid_ranks(known, values)
        spread = float(np.interp(known[places], values, ranks).std())
        bare = cls(categorical, values.tolist(), ranks.tolist(), spread)

        size = min(BLOCK_ROWS, len(column))
        blocks = column[len(column) % size :].reshape(-1, size, 1)
        low, high = np.quantile(
            BlockStatistics([bare]).measure(blocks)[:, 0], [0.002, 0.998], axis=0
        )
        # Ranks from few rows are rough. And new rows hold values that these did not, about as
        # often as one half of these holds values that the other does not.
        rough = np.array([1, 2, 0]) / np.sqrt(len(known))
        half = msgspec.structs.replace(
            bare, values=np.unique(column[::2][~np.isnan(column[::2])]).tolist() or [0.0]
        )
        novel = half._unusual(column[1::2][~np.isnan(column[1::2])]).sum() / max(
            len(column) // 2, 1
        )
        low, high = low - rough, high + rough
        high[2] = np.sqrt(high[2] ** 2 + novel + 3 * np.sqrt(novel / BLOCK_ROWS))
        typical = bare.describe(column)
        return msgspec.structs.replace(bare, low=low.tolist(), high=high.tolist(), typical=typical)

    def describe(self, column: Matrix | Floats) -> list[float]:
        """The statistics as a person would put them: see `descriptions`."""
        known = column[~np.isnan(column)].astype(np.float64)
        unusual = float(self._unusual(column).mean())
        if not len(known):
            return [0.0, 0.0, unusual]
        if self.categorical:
            shares = np.unique(known, return_counts=True)[1] / len(known)
            return [float(shares.max()), float(1 / (shares**2).sum()), unusual]
        return [float(np.median(known)), float(known.std()), unusual]

    @property
    def descriptions(self) -> tuple[str, str, str]:
        if self.categorical:
            return "share of the commonest value", "effective values", "share missing or unseen"
        return "median", "standard deviation", "share missing or out of range"

    def _unusual(self, values: Matrix | Floats) -> Floats:
        if self.categorical:
            return (~np.isin(values, self.values)).astype(np.float64)
        return (~((values >= self.values[0]) & (values <= self.values[-1]))).astype(np.float64)
