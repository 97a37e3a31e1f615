"""A backtest's files."""

from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from models.arrays import Floats
from models.atomic import write_atomically
from models.journal import ModelEvent
from models.model import Scores
from models.schema import Schema
from models.transactions import FRAUD, UNKNOWN, Dataset
from replay.backtest import PERIODS, Outcome
from replay.decision_file import write_decisions
from replay.drift import Drift
from streams.messages import Signal, encode
from training.metrics import alert_quality, average_precision
from training.page import COLOURS, Section, Table, chart, write_page

_DASHES: tuple[Any, ...] = ("-", ":", "--")
_LINES = (
    "Served is what the loop decided. Frozen is the first version throughout. Periodic is refitted "
    f"{PERIODS - 1} times at even intervals, with no gate. Training takes no time here."
)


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
    for name, log in (("drift", outcome.events), ("models", changes)):
        write_atomically(out / f"{name}.jsonl", b"".join(encode(event) + b"\n" for event in log))
    lines = {"served": outcome.scores, "frozen": outcome.frozen, "periodic": outcome.periodic}
    quality = {name: _quality(schema, dataset, scores) for name, scores in lines.items()}
    swaps = np.flatnonzero(outcome.model[1:] != outcome.model[:-1]) + 1
    marks = {
        "drift injected": [drift.from_s for drift in drifts],
        "drift event": [schema.parse_time(event.time) for event in outcome.events],
        "swap": batch.time[swaps].tolist(),
    }
    figures = Table(
        ("", "PR-AUC", "Precision", "Recall", "Money caught"),
        [(name, *quality_cells(row)) for name, row in quality.items()],
    )
    charts = [
        chart(title, partial(_draw, schema, dataset, lines, figure, marks), wide=True, height=3.2)
        for figure, title in (
            ("pr_auc", "PR-AUC"),
            ("recall", "Recall"),
            ("precision", "Precision"),
        )
    ]
    events = [
        (e.time, e.kind, e.since, "; ".join(map(_signal_text, e.signals)), e.action)
        for e in outcome.events
    ]
    history = [(e.time, e.event, e.model or "", e.reason) for e in changes]
    sections = [
        Section("Quality", [_LINES, figures]),
        Section("Over time", [f"Each step holds about {_frauds_a_step(dataset)} frauds.", *charts]),
        Section("Drift events", [Table(("Time", "Kind", "Since", "What moved", "Action"), events)]),
        Section("Model versions", [Table(("Time", "Event", "Model", "Reason"), history)]),
    ]
    injected = [drift.description for drift in drifts]
    lead = f"{len(dataset):,} transactions of {source}, from {schema.format_time(batch.time[0])}."
    unlabelled = int((dataset.label == UNKNOWN).sum())
    lead += f" {unlabelled:,} have no label, and count as genuine." if unlabelled else ""
    lead += "".join(f" Invented drift: {text}" for text in injected)
    write_page(out / "report.html", "Backtest", lead, sections)
    return {
        "transactions": len(dataset),
        "unlabelled": unlabelled,
        "drift_events": len(outcome.events),
        "swaps": len(swaps),
        "injected": injected,
        "quality": quality,
    }


def quality_cells(quality: dict[str, float]) -> tuple[str, ...]:
    shares = (f"{quality[name]:.3f}" for name in ("pr_auc", "precision", "recall"))
    return *shares, f"{quality['money_caught']:,.0f}"


def _signal_text(signal: Signal) -> str:
    return f"{signal.name} ({signal.statistic}) from {signal.before:.3g} to {signal.after:.3g}"


def _frauds_a_step(dataset: Dataset) -> int:
    return max(15, int((dataset.label == FRAUD).sum()) // 40)


def _draw(
    schema: Schema,
    dataset: Dataset,
    lines: dict[str, Scores],
    figure: str,
    marks: dict[str, list[float]],
    axes: Axes,
) -> None:
    def place(seconds: Floats) -> Any:
        return schema.format_times(seconds) if schema.time_unit else seconds.astype("datetime64[s]")

    size = _frauds_a_step(dataset)
    cuts = [0, *np.flatnonzero(dataset.label == FRAUD)[size : -size // 2 : size], len(dataset)]
    edges = dataset.transactions.time[np.minimum(cuts, len(dataset) - 1)]
    for order, (name, scores) in enumerate(lines.items()):
        values = [_quality(schema, dataset[a:b], scores[a:b])[figure] for a, b in pairwise(cuts)]
        width = 1.2 if order else 2.4
        axes.step(place(edges), [*values, values[-1]], where="post", label=name, lw=width)
    for (name, times), colour, style in zip(marks.items(), COLOURS[3:], _DASHES, strict=False):
        if times:
            axes.vlines(place(np.array(times)), 0, 1.03, colour, style, label=name, lw=1.2)
    axes.set_ylim(-0.02, 1.03)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.12), ncols=6)


def _quality(schema: Schema, dataset: Dataset, scores: Scores) -> dict[str, float]:
    """A row with no label counts as genuine, as in the loop. Leaving it out would flatter."""
    fraud = dataset.label == FRAUD
    quality = alert_quality(fraud, scores.alert, dataset.transactions.amount(schema))
    return {
        "pr_auc": average_precision(fraud, scores.fused),
        "precision": quality.precision,
        "recall": quality.recall,
        "money_caught": quality.money_caught,
    }
