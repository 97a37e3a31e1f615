"""Work that needs the home's services out of the way: a reset, and a recovery."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from confluent_kafka import TopicPartition

from models.atomic import locked
from models.errors import UserError
from streams import topics
from streams.kafka import TIMEOUT_S, Kafka
from streams.locks import lock_path
from training.ledger import clear_stream


def reset(kafka: Kafka, home: Path) -> None:
    """Empty the topics and the stream's ledger. The topics stay, so that readers go on."""
    names = kafka.names
    with _paused(kafka, home):
        where = topics.places(kafka, *topics.layout(names))
        topics.delete_group(kafka, names.scorer_group)
        topics.empty(kafka, where)
        clear_stream(home, names.prefix)


def recover(kafka: Kafka, home: Path) -> dict[int, int]:
    """Drop the scorers' state, which they refill from the ledger, and keep their offsets.

    Returns how many offsets of each partition Kafka deleted before they were scored.
    """
    names = kafka.names
    with _paused(kafka, home):
        where = topics.places(kafka, names.transactions)
        earliest = topics.offsets(kafka, where, earliest=True)
        group = kafka.consumer(names.scorer_group)
        committed = group.committed([TopicPartition(*place) for place in where], TIMEOUT_S)
        gaps = {
            p.partition: earliest[p.topic, p.partition] - p.offset
            for p in committed
            if p.offset >= 0
        }
        lost = {partition: gap for partition, gap in gaps.items() if gap > 0}
        if moved := [
            TopicPartition(*place, earliest[place]) for place in where if place[1] in lost
        ]:
            group.commit(offsets=moved, asynchronous=False)
        group.close()
        topics.empty(kafka, topics.places(kafka, names.state, names.checkpoints))
    return lost


@contextmanager
def _paused(kafka: Kafka, home: Path) -> Iterator[None]:
    """The home's services stop when they see the first lock, and start afresh when it is gone."""
    names = kafka.names
    with ExitStack() as stack:
        stack.enter_context(locked(lock_path(home, names.prefix, "reset")))
        deadline = time.monotonic() + 2 * TIMEOUT_S
        held = False
        while not held or topics.group_members(kafka, names.scorer_group):
            if time.monotonic() > deadline:
                raise UserError(
                    f"Services of the prefix {names.prefix} are still running. Stop those that "
                    "do not share this home, then try again. Nothing was changed."
                )
            if not held:
                with suppress(BlockingIOError):
                    stack.enter_context(
                        locked(lock_path(home, names.prefix, "services"), wait=False)
                    )
                    held = True
            time.sleep(0.1)
        for partition in range(topics.partition_counts(kafka)[names.transactions]):
            # This ends any transaction that a killed scorer left open.
            kafka.producer(names.scorer_transactional_id(partition)).init_transactions(TIMEOUT_S)
        yield
