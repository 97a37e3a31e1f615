"""Drift that we invent, to show and to test the loop."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from models.arrays import Flags, Floats
from models.baseline import mid_ranks
from models.errors import UserError
from models.schema import Schema
from models.transactions import FRAUD, MAX_MAGNITUDE, Dataset, text_keys

log = logging.getLogger(__name__)
KINDS = {
    "pattern": "frauds take a new pattern, the mirror image of the old in {columns}",
    "gradual": "more and more frauds take a new pattern, the mirror image of the old in {columns}",
    "traffic": "genuine transactions shift by two standard deviations in {columns}",
    "stuck": "the feature {columns} is stuck at zero",
    "scaled": "the feature {columns} is 100 times too large",
}
SAMPLE_ROWS = 500_000
TELLING = 0.2
"""A column tells of fraud if its ROC-AUC is this far from 0.5."""


@dataclass(frozen=True)
class Drift:
    kind: str
    from_s: float
    ramp_s: float
    columns: list[int]
    genuine: Floats
    """A sample of genuine rows, for each column's centre and spread."""
    description: str

    @classmethod
    def parse(cls, text: str, schema: Schema, sample: Dataset, last_s: float) -> Self:
        """From `KIND@T`, or `KIND:COLUMN,COLUMN@T`. `sample` shows what frauds look like."""
        what, at, time = text.rpartition("@")
        kind, _, named = what.partition(":")
        if not at or kind not in KINDS:
            raise UserError(f"--drift takes KIND@TIME, where KIND is one of: {', '.join(KINDS)}.")
        from_s = schema.parse_time(time)
        if from_s > last_s:
            raise UserError(
                f"--drift starts after the last transaction, at {schema.format_time(last_s)}."
            )
        if unknown := set(named.split(",")) - {"", *schema.numeric}:
            raise UserError(f"--drift names {unknown.pop()!r}, which is not a numeric column.")
        columns = [schema.numeric.index(name) for name in named.split(",") if name]
        columns = columns or _choose(kind, schema, sample)
        names = ", ".join(schema.numeric[column] for column in sorted(columns))
        description = f"From {time}, {KINDS[kind].format(columns=names)}."
        genuine = sample.transactions.numeric[sample.label != FRAUD][:50_000]
        ramp_s = (last_s - from_s) / 2 if kind == "gradual" else 0.0
        return cls(kind, from_s, ramp_s, columns, genuine, description)

    def apply(self, dataset: Dataset) -> Dataset:
        rows = self._rows(dataset)
        if not rows.any():
            return dataset
        numeric = dataset.transactions.numeric.copy()
        for column in self.columns:
            changed = self._change(numeric[rows, column], self.genuine[:, column])
            numeric[rows, column] = np.clip(changed, -MAX_MAGNITUDE, MAX_MAGNITUDE)
        return replace(dataset, transactions=replace(dataset.transactions, numeric=numeric))

    def _rows(self, dataset: Dataset) -> Flags:
        start_s: float | Floats = self.from_s
        if self.ramp_s:
            # Each id draws its own start, so that batches do not matter.
            start_s = start_s + self.ramp_s * (text_keys(dataset.transactions.id) / 2.0**64)
        rows = dataset.transactions.time >= start_s
        if self.kind in ("stuck", "scaled"):
            return rows
        chosen: Flags = (dataset.label == FRAUD) != (self.kind == "traffic")
        return rows & chosen

    def _change(self, values: Floats, genuine: Floats) -> Floats:
        if self.kind in ("stuck", "scaled"):
            return values * 100 if self.kind == "scaled" else np.zeros(len(values))
        if self.kind == "traffic":
            return values + 2 * float(np.nanstd(genuine))
        centre = float(np.nanmedian(genuine))
        if np.nanmin(genuine) < 0 or centre <= 0:
            return 2 * centre - values
        # A quantity that cannot be negative is mirrored by ratio.
        return centre**2 / np.maximum(values, centre / 100)


def _choose(kind: str, schema: Schema, sample: Dataset) -> list[int]:
    numeric, fraud = sample.transactions.numeric, sample.label == FRAUD
    if not (schema.numeric and 0 < fraud.sum() < len(fraud)):
        raise UserError(
            "--drift picks its columns by the file's frauds, and there are none to go by. "
            "Name a numeric column, as in stuck:COLUMN@T."
        )
    telling = np.zeros(len(schema.numeric))
    for i, column in enumerate(numeric.T):
        roc_auc = mid_ranks(np.sort(column[~fraud]), column[fraud]).mean()
        # The amount stays as it is where possible, so that money caught stays real.
        telling[i] = abs(roc_auc - 0.5) - (schema.numeric[i] == schema.amount)
    ranked: list[int] = np.argsort(-telling, kind="stable").tolist()
    if kind in ("pattern", "gradual"):
        return ranked[: max(1, int((telling >= TELLING).sum()))]
    return ranked[:3] if kind == "traffic" else ranked[:1]


def plan_drifts(
    texts: Sequence[str], schema: Schema, batches: Iterable[Dataset], last_s: float
) -> list[Drift]:
    """The drifts that the flags ask for, each of which is announced."""
    if not texts:
        return []
    parts, rows = [], 0
    for batch in batches:
        parts.append(batch)
        if (rows := rows + len(batch)) >= SAMPLE_ROWS:
            break
    sample = Dataset.concat(parts)[:SAMPLE_ROWS]
    drifts = [Drift.parse(text, schema, sample, last_s) for text in texts]
    for drift in drifts:
        log.warning("Injecting drift. %s", drift.description)
    return drifts


def inject(drifts: Sequence[Drift], dataset: Dataset) -> Dataset:
    for drift in drifts:
        dataset = drift.apply(dataset)
    return dataset
