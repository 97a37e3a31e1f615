"""Precision, recall and money over event time, by the label rules that the monitor goes by.

Only mature transactions count. Among younger ones the alerts are labelled first, and the frauds
that were missed last, so any figure on them would flatter.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from models.arrays import Flags, Floats
from models.durations import DAY_S
from models.manifest import Manifest
from models.trained_period import in_trained_period
from models.transactions import FRAUD, UNKNOWN
from training.entries import Entries, Verdicts
from training.label_join import LabelJoin
from training.policy import Policy

FRAUDS_PER_POINT = 20
_STEPS_S = (60, 300, 900, 3600, 3 * 3600, 6 * 3600, DAY_S, 2 * DAY_S, 7 * DAY_S, 30 * DAY_S)


def quality(
    entries: pa.Table,
    verdicts: pa.Table,
    clock_s: float,
    champion: Manifest,
    manifest: Callable[[str], Manifest],
    policy: Policy,
) -> dict[str, Any] | None:
    """The tables hold at least every row of the ids that alerted or were called fraud.

    None until a fraud label has come, since silence says nothing about an alert.
    """
    rows = _entries(entries)
    join = LabelJoin(Entries.none(0), champion.label_delay_s, policy)
    rows = rows[join.add(rows)]
    join.settle([_verdicts(verdicts)], clock_s)
    rows = replace(rows, label=join.labels(rows).astype(np.int8))
    rows = rows[(rows.time <= clock_s) & (rows.time > clock_s - policy.retention_s)]
    rows = rows[np.argsort(rows.time, kind="stable")]
    if not (rows.label == FRAUD).any():
        return None

    fitted = np.zeros(len(rows), bool)
    for name in set(rows.model.tolist()):
        fitted |= (rows.model == name) & in_trained_period(manifest(name), rows.time)
    mature_s = clock_s - join.maturity_s
    judged = rows[(rows.time <= mature_s) & (rows.label != UNKNOWN) & ~fitted]
    step_s = _step_s(clock_s - rows.time[0], judged)
    periods, place = np.unique(judged.time // step_s, return_inverse=True)
    series = _figures(judged, lambda weights: np.bincount(place, weights, len(periods)))
    totals = _figures(judged, lambda weights: np.array([weights.sum()]))
    return {
        **{name: values[0] for name, values in totals.items()},
        "series": series | {"time": np.minimum((periods + 1) * step_s, mature_s).tolist()},
        "swaps": _swaps(rows, step_s),
        "step_s": step_s,
        "first_s": float(rows.time[0]),
        "mature_s": mature_s,
        "clock_s": clock_s,
        "maturity_s": join.maturity_s,
        "left_out_as_trained_on": int(fitted.sum()),
    }


def latest_verdicts(verdicts: pa.Table, clock_s: float) -> dict[str, bool]:
    """Of each id's verdicts that are known by now, the last."""
    told = _verdicts(verdicts)
    told = told[told.time <= clock_s]
    told = told[told.time.argsort(kind="stable")]
    return dict(zip(told.id.tolist(), told.fraud.tolist(), strict=True))


def _figures(rows: Entries, total: Callable[[Floats], Any]) -> dict[str, list[float]]:
    """A share of nothing is NaN."""
    fraud: Flags = rows.label == FRAUD
    money = np.nan_to_num(rows.amount).clip(0)
    caught, frauds, alerts = (
        total(f.astype(float)) for f in (fraud & rows.alert, fraud, rows.alert)
    )
    with np.errstate(invalid="ignore"):
        figures = {"precision": caught / alerts, "recall": caught / frauds}
    figures |= {"caught": caught, "frauds": frauds, "alerts": alerts}
    figures["money_caught"] = total(money * (fraud & rows.alert))
    figures["money_missed"] = total(money * (fraud & ~rows.alert))
    return {name: values.tolist() for name, values in figures.items()}


def _step_s(span_s: float, judged: Entries) -> float:
    points = np.clip((judged.label == FRAUD).sum() / FRAUDS_PER_POINT, 12, 90)
    return float(next((step for step in _STEPS_S if span_s / step <= points), _STEPS_S[-1]))


def _swaps(rows: Entries, step_s: float) -> list[dict[str, Any]]:
    """Where another version took over. Partitions differ a little, so a period has at most one."""
    starts = np.flatnonzero(np.diff(rows.time // step_s, prepend=-np.inf))
    swaps, serving = [], rows.model[0]
    for start, end in zip(starts, [*starts[1:], len(rows)], strict=True):
        if (model := rows.model[end - 1]) != serving:
            first = start + int(np.argmax(rows.model[start:end] == model))
            swaps.append({"time": float(rows.time[first]), "model": (serving := model)})
    return swaps


def _entries(table: pa.Table) -> Entries:
    ids, time, amount, alert, model = _columns(table, "id", "time", "amount", "alert", "model")
    blank, features = np.full(len(ids), "", object), np.empty((len(ids), 0), np.float32)
    score, label = np.zeros(len(ids)), np.full(len(ids), UNKNOWN, np.int8)
    return Entries(ids, time, blank, blank, amount, features, score, alert, model, label)


def _verdicts(table: pa.Table) -> Verdicts:
    return Verdicts(*_columns(table, "id", "fraud", "time"))


def _columns(table: pa.Table, *names: str) -> list[Any]:
    return [table[name].to_numpy() for name in names]
