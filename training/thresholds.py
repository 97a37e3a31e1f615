"""Where the alert threshold goes, judged on held-out scores."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
import numpy as np

from models.arrays import Floats
from models.durations import DAY_S
from models.errors import UserError

if TYPE_CHECKING:  # Every command reads the settings, and most need no features.
    from training.examples import Examples

Positive = Annotated[float, msgspec.Meta(gt=0)]
NEAR_BEST = 0.02
"""Thresholds whose gain is within this share of the best one count as equally good."""


class ThresholdRule(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Best F1, unless one of the three numbers is given. `by` may be left out."""

    by: Literal["f1", "budget", "cost"] | None = None
    alerts_per_10000: Annotated[float, msgspec.Meta(gt=0, le=10_000)] | None = None
    alerts_per_day: Positive | None = None
    review_cost: Positive | None = None
    """What it costs to look at an alert, in the amount's currency."""

    def __post_init__(self) -> None:
        numbers = (self.alerts_per_10000, self.alerts_per_day, self.review_cost)
        if sum(number is not None for number in numbers) > 1:
            raise ValueError("give only one of alerts_per_10000, alerts_per_day and review_cost")
        if self.by not in (None, self.kind):
            raise ValueError(
                'by = "budget" needs alerts_per_10000 or alerts_per_day, by = "cost" needs '
                'review_cost, and by = "f1" takes none of them'
            )

    @property
    def kind(self) -> Literal["f1", "budget", "cost"]:
        if self.review_cost:
            return "cost"
        return "budget" if self.alerts_per_10000 or self.alerts_per_day else "f1"

    def check(self, examples: Examples) -> None:
        """Refuse data that this rule cannot be applied to."""
        if self.review_cost and examples.schema.amount is None:
            raise UserError(
                "A threshold by review_cost needs amounts, and this data has none. "
                "Name the amount column in a schema file, or choose another rule."
            )
        if self.alerts_per_day and (examples.schema.time is None or not np.ptp(examples.time)):
            raise UserError(
                "A budget of alerts_per_day needs times, and this data has none that differ. "
                "Use alerts_per_10000."
            )


def choose_threshold(
    rule: ThresholdRule, examples: Examples, scores: Floats, weight: Floats | None = None
) -> float:
    """The score at and above which to alert. `weight` is how many rows each example stands for."""
    rule.check(examples)
    weight = np.ones(len(scores)) if weight is None else weight
    levels, level = np.unique(-scores, return_inverse=True)
    # Cut k lies between two scores and alerts on the k highest, so tied rows stay together.
    edges = np.concatenate([[1.0], -levels, [0.0]])
    cuts = np.maximum((edges[:-1] + edges[1:]) / 2, np.nextafter(edges[1:], 2))

    def above(values: Floats) -> Floats:
        return np.append(0.0, np.cumsum(np.bincount(level, values * weight)))

    alerts = above(np.ones(len(scores)))
    if rule.kind == "budget":
        if rule.alerts_per_day:
            allowed = rule.alerts_per_day * _days_covered(examples.time)
        else:
            allowed = (rule.alerts_per_10000 or 0) / 10_000 * alerts[-1]
        return float(cuts[np.searchsorted(alerts, allowed * (1 + 1e-9), "right") - 1])
    if rule.review_cost:
        lost = np.where(examples.fraud, np.nan_to_num(examples.amount).clip(0), 0)
        gain = above(lost) - rule.review_cost * alerts
    else:
        caught = above(examples.fraud.astype(np.float64))
        gain = 2 * caught / np.maximum(alerts + caught[-1], 1e-12)
    # With few frauds the very best cut is noise, so take the middle of the near-best range.
    good = cuts[gain >= gain.max() * (1 - NEAR_BEST)]
    middle = (good[0] + good[-1]) / 2
    return float(good[np.argmin(np.abs(good - middle))])


def _days_covered(time: Floats) -> float:
    """The time that the rows span, without gaps of over a day, such as after the history."""
    gaps = np.diff(np.sort(time))
    return float(gaps[gaps <= max(DAY_S, np.median(gaps))].sum()) / DAY_S
