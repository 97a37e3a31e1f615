"""Waiting for the ledger to hold what has been sent so far."""

import time
from collections.abc import Callable

from streams import topics
from streams.kafka import Kafka
from streams.topics import Place
from training.ledger import Ledger

PATIENCE_S = 20.0


def await_ledger(kafka: Kafka, ledger: Ledger) -> bool:
    """Wait for the scorers, then for the monitor. False if they did not get there in time."""
    names, deadline = kafka.names, time.monotonic() + PATIENCE_S

    def passed(positions: Callable[[list[Place]], dict[Place, int]], *read: str) -> bool:
        where = topics.places(kafka, *read)
        starts = topics.offsets(kafka, where, earliest=True)
        ends = topics.offsets(kafka, where, committed=True)
        while True:
            now = positions(where)
            if all(max(now.get(place, 0), starts[place]) >= ends[place] for place in where):
                return True
            if time.monotonic() > deadline:
                return False
            time.sleep(0.2)

    return passed(
        lambda where: topics.group_offsets(kafka, names.scorer_group, where), names.transactions
    ) and passed(
        lambda _: {(topic, number): at for topic, number, at in ledger.progress().offsets},
        names.features,
        names.labels,
    )
