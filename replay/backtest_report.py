"""A backtest's files."""

from pathlib import Path
from typing import Any

from models.atomic import write_atomically
from models.journal import ModelEvent
from models.model import Scores
from models.schema import Schema
from models.transactions import FRAUD, UNKNOWN, Dataset
from replay.backtest import Outcome
from replay.decision_file import write_decisions
from replay.drift import Drift
from streams.messages import encode
from training.metrics import alert_quality, average_precision


def write_results(
    out: Path,
    source: str,
    schema: Schema,
    dataset: Dataset,
    outcome: Outcome,
    changes: list[ModelEvent],
    drifts: list[Drift],
) -> dict[str, Any]:
    """Returns the summary."""
    batch = dataset.transactions
    write_decisions(
        out / "decisions.csv", schema, batch.id, batch.time, outcome.scores, outcome.model
    )
    for name, events in (("drift", outcome.events), ("models", changes)):
        write_atomically(out / f"{name}.jsonl", b"".join(encode(event) + b"\n" for event in events))
    lines = {"served": outcome.scores, "frozen": outcome.frozen, "periodic": outcome.periodic}
    return {
        "transactions": len(dataset),
        "drift_events": len(outcome.events),
        "swaps": len(set(outcome.model.tolist())) - 1,
        "injected": [drift.description for drift in drifts],
        "quality": {name: _quality(schema, dataset, scores) for name, scores in lines.items()},
    }


def _quality(schema: Schema, dataset: Dataset, scores: Scores) -> dict[str, float]:
    judged = dataset.label != UNKNOWN
    fraud, scores = dataset.label[judged] == FRAUD, scores[judged]
    quality = alert_quality(fraud, scores.alert, dataset.transactions.amount(schema)[judged])
    return {
        "pr_auc": average_precision(fraud, scores.fused),
        "precision": quality.precision,
        "recall": quality.recall,
        "money_caught": quality.money_caught,
    }
