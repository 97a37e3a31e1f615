"""Work that needs the home's services out of the way: a reset, and a recovery."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from confluent_kafka import KafkaException, TopicPartition

from models.atomic import locked
from models.errors import UserError
from models.store import Store
from streams import topics
from streams.kafka import TIMEOUT_S, Kafka
from streams.locks import lock_path
from streams.monitor.unread import complete_ledger
from streams.scorer.state import read_log
from training.ledger import Ledger, clear_stream


def reset(kafka: Kafka, home: Path) -> None:
    """Empty the topics and the stream's ledger. The topics stay, so that readers go on."""
    names = kafka.names
    with _paused(kafka, home):
        where = topics.places(kafka, *topics.layout(names))
        topics.delete_group(kafka, names.scorer_group)
        topics.empty(kafka, where)
        clear_stream(home, names.prefix)


def recover(kafka: Kafka, home: Path, *, made_anew: bool | None = None) -> dict[int, int]:
    """Drop the scorers' state, which they refill from the ledger, and keep their offsets.

    Returns how many offsets of each partition Kafka deleted before they were scored.
    `made_anew` says why the input ends before what was scored, if it does. Else it was cut back.
    """
    names = kafka.names
    with _paused(kafka, home):
        # 1. The ledger gets what the monitor has not read, or the windows would lack it.
        if schema := Store(home).schema():
            ledger = Ledger(home, names.prefix, schema)
            complete_ledger(kafka, ledger, topics.places(kafka, names.features))
        # 2. The group gets the offsets, which it may have let expire.
        where = topics.places(kafka, names.transactions)
        earliest, ends = topics.offsets(kafka, where, earliest=True), topics.offsets(kafka, where)
        scored = _scored_offsets(kafka, where)
        lost = {p[1]: earliest[p] - at for p, at in scored.items() if 0 <= at < earliest[p]}
        short = any(at > ends[p] for p, at in scored.items())
        if made_anew is None and short and ends != earliest:
            raise UserError(
                f"{names.transactions} ends before what was scored. If Kafka lost its last "
                "records, pass --cut-back, and the rest are not decided twice. If it is a new "
                "topic, pass --made-anew, and all its records are decided. Nothing was changed."
            )
        starts = [
            TopicPartition(
                *p, earliest[p] if made_anew and short else max(earliest[p], min(at, ends[p]))
            )
            for p, at in scored.items()
        ]
        with closing(kafka.consumer(names.scorer_group)) as group:
            for start in group.commit(offsets=starts, asynchronous=False):
                if start.error:
                    raise KafkaException(start.error)
        # 3. Only now can the state go.
        topics.empty(kafka, topics.places(kafka, names.state, names.checkpoints))
    return lost


def _scored_offsets(kafka: Kafka, where: list[topics.Place]) -> dict[topics.Place, int]:
    """The group's offsets, or else the last checkpoint's. Negative where nothing was scored."""
    scored = topics.group_offsets(kafka, kafka.names.scorer_group, where)
    for place in where:
        if scored[place] < 0:
            for _, header, _ in read_log(kafka, (kafka.names.checkpoints, place[1])):
                scored[place] = header.next_offset
    return scored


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
