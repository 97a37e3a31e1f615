"""Training on a file: what `train` and `backtest` start from."""

import math
from collections.abc import Callable

from models.durations import format_duration
from models.errors import UserError
from models.schema import Schema
from models.transactions import UNKNOWN, Dataset
from models.version import Version
from training.entries import Entries
from training.examples import prepare
from training.recipe import Recipe
from training.thresholds import ThresholdRule
from training.versions import build_version


def train_on(
    schema: Schema,
    dataset: Dataset,
    recipe: Recipe,
    *,
    until_s: float = math.inf,
    seed: int,
    label_delay_s: float | None,
    rule: ThresholdRule,
    progress: Callable[[str], None] | None = None,
) -> tuple[Version, Entries]:
    """A version fitted on the labels known before the time, and every earlier row as history."""
    dataset = dataset[: int(dataset.transactions.time.searchsorted(until_s))]
    if not len(dataset):
        raise UserError(
            f"No transaction is before {schema.format_time(until_s)}. Give a later time."
        )
    if label_delay_s is None:
        label_delay_s = schema.default_label_delay_s
    examples = prepare(schema, dataset, label_delay_s)
    labelled = dataset.label != UNKNOWN
    known = labelled & (examples.time + label_delay_s < until_s)
    try:
        version = build_version(
            recipe,
            examples if known.all() else examples[known],
            seed=seed,
            label_delay_s=label_delay_s,
            rule=rule,
            progress=progress,
        )
    except UserError as error:
        if late := int(labelled.sum() - known.sum()):
            raise UserError(
                f"{error} The labels of {late:,} rows are not known by then, at a label delay of "
                f"{format_duration(label_delay_s)}. Give a later time or a shorter --label-delay."
            ) from None
        raise
    matrix = examples.features.matrix
    return version, Entries.history(schema, dataset.transactions, matrix, dataset.label)
