"""Well-formed transactions that would harm a partition's windows."""

import numpy as np

from models.arrays import Flags
from models.durations import DAY_S
from models.manifest import Manifest
from models.schema import Schema
from models.transactions import Transactions
from streams.partitioning import card_partitions

YEAR_S = 366 * DAY_S
CALENDAR_FROM_S = 20 * YEAR_S
"""Numeric times below this count from the data's own start, and not from 1970."""
TOO_FAR_AHEAD = (
    "The time is far in the future: over a year, and ten times the span of the model's data, "
    "after the transactions before it. If it is right, train a version on data of that time."
)


def misplaced(schema: Schema, batch: Transactions, partition: int, partitions: int) -> Flags:
    if not schema.card:
        return np.full(len(batch), partition != 0)
    elsewhere: Flags = card_partitions(batch.card, partitions) != partition
    return elsewhere & np.not_equal(batch.card, "")


def misplaced_reason(schema: Schema) -> str:
    if not schema.card:
        return "Data with no card column is one sequence. Send it to partition 0."
    return (
        f"The record is not on its card's partition. Use `{schema.card}` as the key, with "
        "Java's partitioner (in librdkafka, partitioner=murmur2_random)."
    )


def latest_plausible_s(champion: Manifest, reached_s: float) -> float:
    """A bound for times that the wall clock says nothing about. The codec bounds the others."""
    schema, data = champion.schema, champion.data
    if not (schema.time and schema.time_unit) or data.last_s >= CALENDAR_FROM_S:
        return np.inf
    return max(reached_s, data.last_s) + YEAR_S + 10 * (data.last_s - data.first_s)


def first_plausible_s(champion: Manifest, batch: Transactions) -> float:
    """The time that empty windows are filled up to. A stray one must not leave them cold.

    If the stream really is that old, card windows do not show it the later rows.
    """
    oldest_s = champion.data.first_s - YEAR_S if champion.schema.card else -np.inf
    plausible = batch.time[batch.time > oldest_s]
    return float(plausible[0] if len(plausible) else np.inf)
