"""A team's choices about labels, retraining and promotion."""

import math
from typing import Annotated, Literal

import msgspec

from models.durations import parse_duration
from training.thresholds import ThresholdRule


class Policy(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    promotion: Literal["automatic", "manual"] = "automatic"
    retrain_on_drift: bool = True
    retrain_every: str | None = None
    min_new_frauds: Annotated[int, msgspec.Meta(ge=4)] = 6
    maturity: str | None = None
    retention: str = "180d"
    threshold: ThresholdRule = ThresholdRule()

    def __post_init__(self) -> None:
        if min(self.retention_s, self.retrain_every_s) <= 0:
            raise ValueError("retention and retrain_every must be longer than 0")
        if (self.maturity_s or 0) >= self.retention_s:
            raise ValueError("retention must be longer than maturity")

    @property
    def retention_s(self) -> float:
        return parse_duration(self.retention)

    @property
    def retrain_every_s(self) -> float:
        return math.inf if self.retrain_every is None else parse_duration(self.retrain_every)

    @property
    def maturity_s(self) -> float | None:
        return None if self.maturity is None else parse_duration(self.maturity)
