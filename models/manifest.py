"""What a model version says about itself. Reading one loads no model library."""

from typing import Any

import msgspec

from models.baseline import Baseline
from models.schema import Schema

FORMAT = 1


class DataRange(msgspec.Struct, frozen=True):
    """The rows that a version was fitted on. Both times are inclusive."""

    first_s: float
    last_s: float
    rows: int
    frauds: int


class Quality(msgspec.Struct, frozen=True):
    """Figures on training rows, each scored by a model that was not fitted on it."""

    pr_auc: float
    precision: float
    recall: float
    false_alert_rate: float


class Evidence(msgspec.Struct, frozen=True):
    """How a challenger did against the champion, on later rows that neither was fitted on."""

    champion: str
    data: DataRange
    champion_pr_auc: float
    challenger_pr_auc: float
    confidence: float
    """The share of bootstrap resamples in which the challenger's PR-AUC was better."""
    champion_f1: float
    challenger_f1: float
    f1_confidence: float
    passed: bool


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    name: str = ""
    created: str
    schema: Schema
    label_delay_s: float
    recipe: dict[str, Any]
    seed: int
    data: DataRange
    metrics: Quality
    threshold: float
    score_baseline: Baseline
    spec: dict[str, Any]
    checksums: dict[str, str]
    evidence: Evidence | None = None
    injected_drift: bool = False
    """Whether it learnt from frauds that `--drift` invented."""
