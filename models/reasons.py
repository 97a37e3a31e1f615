"""Why a transaction scored as it did, at a cost that a flood of alerts cannot raise."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np

from models.arrays import Floats, Matrix
from models.features import Features
from models.runner import Runner

Channel = Literal["static", "sequence", "both"]
Method = Literal["shap", "tree-path", "occlusion", "deviation"]
REASONS = 5
SHAP_BUDGET_US = 2000.0
"""What exact SHAP may cost in a batch."""
SHAP_ROW_US = 25_000.0
"""A batch's first row gets exact SHAP beyond that budget, unless it costs more than this."""
OCCLUSION_ROWS = 8
FARTHEST = 10.0
"""A distance counts up to this many spreads."""


class Reason(msgspec.Struct, frozen=True):
    feature: str
    value: float | None
    """As it stands in the features: a category's code, or None where it is missing."""
    contribution: float


class Explanation(msgspec.Struct, frozen=True):
    """`method` says what a contribution is.

    shap: the exact Shapley value in the trees' output. tree-path: the change in that output along
    the row's own paths. occlusion: the log-odds lost when the feature takes its median.
    deviation: the feature's distance from its median, times what such a distance was worth in the
    batch's occluded rows.
    """

    channel: Channel
    method: Method
    reasons: list[Reason]


class Profile(msgspec.Struct, frozen=True):
    """The middle and the spread of each encoded column in training."""

    medians: tuple[float, ...]
    spreads: tuple[float, ...]


@dataclass(frozen=True)
class Attributor:
    """Shares a channel's output out among the features. The first rows get the best method."""

    runner: Runner
    medians: Matrix
    spreads: Matrix
    membership: Floats
    """1 where an encoded column (row) comes from a feature (column)."""

    def __call__(self, encoded: Features) -> Iterator[tuple[Method, slice, Floats]]:
        cost = self.runner.shap_cost
        if not len(encoded):
            return
        if cost is None:
            yield from self._without_trees(encoded)
            return
        count = max(int(SHAP_BUDGET_US / cost), int(cost <= SHAP_ROW_US))
        for exact, rows in ((True, slice(count)), (False, slice(count, None))):
            if len(some := encoded[rows]):
                shares = self.runner.contributions(some, exact=exact) @ self.membership
                yield "shap" if exact else "tree-path", rows, shares

    def _without_trees(self, encoded: Features) -> Iterator[tuple[Method, slice, Floats]]:
        first, rest = slice(OCCLUSION_ROWS), slice(OCCLUSION_ROWS, None)
        lost = self._occlude(encoded[first])
        yield "occlusion", first, lost
        spreads = np.abs(encoded.matrix.astype(np.float64) - self.medians) / self.spreads
        distance = np.nan_to_num(spreads).clip(max=FARTHEST) @ self.membership
        worth = lost.sum(0) / (distance[first].sum(0) + 1)
        yield "deviation", rest, distance[rest] * worth

    def _occlude(self, encoded: Features) -> Floats:
        """Score each row as it is, then once for each feature, with that one at its median."""
        hidden = np.vstack([np.zeros(len(self.medians), bool), self.membership.T > 0])
        matrix = np.where(hidden, self.medians, encoded.matrix[:, None]).reshape(
            -1, hidden.shape[1]
        )
        past = encoded.steps[encoded.sequences.ravel()]
        places = np.arange(1, 1 + len(past), dtype=np.int32).reshape(encoded.sequences.shape)
        sequences = np.where(encoded.sequences > 0, places, 0).repeat(len(hidden), axis=0)
        sequences[:, -1] = 1 + len(past) + np.arange(len(matrix))
        steps = np.concatenate([encoded.steps[:1], past, matrix[:, : past.shape[1]]])
        logits = self.runner.logits(Features(matrix, steps, sequences)).reshape(len(encoded), -1)
        return logits[:, :1] - logits[:, 1:]


def top_reasons(names: tuple[str, ...], raw: Matrix, shares: Floats) -> list[list[Reason]]:
    """For each row, the features that did most to raise its score."""
    best = np.argsort(-shares, axis=1, kind="stable")[:, :REASONS]
    values, shares = np.take_along_axis(raw, best, 1), np.take_along_axis(shares, best, 1)
    known = np.where(np.isfinite(values), values, None)  # type: ignore[call-overload]
    return [
        [Reason(names[column], value, share) for column, value, share in zip(*row, strict=True)]
        for row in zip(best.tolist(), known.tolist(), shares.tolist(), strict=True)
    ]
