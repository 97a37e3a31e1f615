"""Creating, measuring and emptying the topics."""

import logging
import time
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import closing
from functools import cache, partial
from typing import Any

from confluent_kafka import IsolationLevel, KafkaError, KafkaException, TopicPartition
from confluent_kafka.admin import NewPartitions, NewTopic, OffsetSpec  # type: ignore[attr-defined]

from models.errors import UserError
from streams.kafka import TIMEOUT_S, Kafka, raise_if_lasting
from streams.names import Names

log = logging.getLogger(__name__)
Place = tuple[str, int]
"""A topic and one of its partitions."""


def layout(names: Names) -> dict[str, dict[str, str]]:
    """Every topic, with its settings."""
    passing = {"cleanup.policy": "delete"}
    # Their owners delete what is dead. Kafka's own retention would drop what is live.
    kept = passing | {"retention.ms": "-1", "retention.bytes": "-1", "segment.bytes": str(2**26)}
    return {
        **dict.fromkeys((names.transactions, names.labels, names.decisions, names.alerts), passing),
        **dict.fromkeys((names.drift, names.retrain, names.dead_letters, names.features), passing),
        **dict.fromkeys((names.models, names.risk, names.state, names.checkpoints), kept),
    }


def partitioned(names: Names) -> tuple[str, ...]:
    """The topics that have a partition for each of the input's."""
    return names.decisions, names.features, names.state, names.checkpoints


def partition_counts(kafka: Kafka) -> dict[str, int]:
    topics = kafka.admin.list_topics(timeout=TIMEOUT_S).topics
    return {name: len(topic.partitions) for name, topic in topics.items() if not topic.error}


def partition_count(kafka: Kafka, topic: str) -> int:
    found = kafka.admin.list_topics(topic, timeout=TIMEOUT_S).topics[topic]
    if found.error:
        raise KafkaException(found.error)
    return len(found.partitions)


def ensure_topics(kafka: Kafka, partitions: int, *, grow: bool = False) -> None:
    """Create what is missing. With `grow`, an input that was never written to gets `partitions`."""
    names, counts = kafka.names, partition_counts(kafka)
    count = counts.get(names.transactions, partitions)
    if grow and count == 1 and not any(offsets(kafka, [(names.transactions, 0)]).values()):
        count = partitions
    wanted = dict.fromkeys(layout(names), 1)
    wanted |= dict.fromkeys((names.transactions, *partitioned(names)), count)
    if missing := [name for name in wanted if name not in counts]:
        replicas = min(3, len(kafka.admin.list_topics(timeout=TIMEOUT_S).brokers))
        in_sync = {"min.insync.replicas": "2"} if replicas == 3 else {}
        settings = layout(names)
        new = [NewTopic(n, wanted[n], replicas, config=settings[n] | in_sync) for n in missing]
        _await(kafka.admin.create_topics(new), "create", KafkaError.TOPIC_ALREADY_EXISTS)
        counts = _await_counts(kafka, dict.fromkeys(missing, 1))
    if short := [NewPartitions(n, wanted[n]) for n in wanted if counts[n] < wanted[n]]:
        _await(kafka.admin.create_partitions(short), "grow", KafkaError.INVALID_PARTITIONS)
        _await_counts(kafka, wanted)


def places(kafka: Kafka, *topics: str) -> list[Place]:
    counts = _await_counts(kafka, dict.fromkeys(topics, 1))
    return [(topic, partition) for topic in topics for partition in range(counts[topic])]


def offsets(
    kafka: Kafka, where: list[Place], *, earliest: bool = False, committed: bool = False
) -> dict[Place, int]:
    """Where partitions end, or start. With `committed`, the end is before any open transaction."""
    spec = OffsetSpec.earliest() if earliest else OffsetSpec.latest()  # type: ignore[no-untyped-call]
    level = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED
    request = {TopicPartition(*place): spec for place in where}
    deadline = time.monotonic() + TIMEOUT_S
    while True:
        found = kafka.admin.list_offsets(request, isolation_level=level, request_timeout=TIMEOUT_S)
        try:
            return {(p.topic, p.partition): future.result().offset for p, future in found.items()}
        except KafkaException as error:
            # A partition that is new, or changing its leader, answers after a moment.
            denied = error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED
            if denied or time.monotonic() > deadline:
                raise
            time.sleep(0.1)


def truncate(kafka: Kafka, before: Mapping[Place, int]) -> dict[Any, Future[Any]]:
    """Start deleting the records below the offsets."""
    cuts = [TopicPartition(*place, offset) for place, offset in before.items()]
    return kafka.admin.delete_records(cuts, request_timeout=TIMEOUT_S)


def trim(kafka: Kafka, before: Mapping[Place, int]) -> None:
    """Delete dead records in the background. The next trim makes up for one that fails."""

    def report(topic: str, future: Future[Any]) -> None:
        refusals = KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.POLICY_VIOLATION
        if (error := future.exception()) and error.args[0].code() in refusals:
            _warn_of_growth(topic)

    for place, future in truncate(kafka, before).items():
        future.add_done_callback(partial(report, place.topic))


@cache
def _warn_of_growth(topic: str) -> None:
    log.warning(
        "Kafka refuses to delete the dead records of %s, so it grows without end. Give it the "
        "cleanup policy and the ACLs that `fraudstream topics` lists.",
        topic,
    )


def empty(kafka: Kafka, where: list[Place]) -> None:
    _await(truncate(kafka, offsets(kafka, where)), "empty")


def group_offsets(kafka: Kafka, group: str, where: list[Place]) -> dict[Place, int]:
    """The offsets that a group has committed. Negative where it has none."""
    with closing(kafka.consumer(group, **{"isolation.level": "read_uncommitted"})) as consumer:
        deadline = time.monotonic() + TIMEOUT_S
        while True:
            try:
                found = consumer.committed([TopicPartition(*place) for place in where], TIMEOUT_S)
                return {(each.topic, each.partition): each.offset for each in found}
            except KafkaException as error:
                # A coordinator that is moving or loading answers after a moment.
                raise_if_lasting(error.args[0])
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)


def group_members(kafka: Kafka, group: str) -> int:
    # A consumer waits for the coordinator, which a new cluster lacks. The admin client would wait
    # out its timeout, and librdkafka can abort the process when that request is retried.
    group_offsets(kafka, group, [(kafka.names.transactions, 0)])
    described = kafka.admin.describe_consumer_groups([group], request_timeout=TIMEOUT_S)
    _await(described, "describe the group", KafkaError.GROUP_ID_NOT_FOUND)
    return 0 if described[group].exception() else len(described[group].result().members)


def delete_group(kafka: Kafka, group: str) -> None:
    deleted = kafka.admin.delete_consumer_groups([group], request_timeout=TIMEOUT_S)
    _await(deleted, "delete the group", KafkaError.GROUP_ID_NOT_FOUND)


def _await(futures: Mapping[Any, Future[Any]], action: str, harmless: int | None = None) -> None:
    for name, future in futures.items():
        try:
            future.result()
        except KafkaException as error:
            if error.args[0].code() != harmless:
                raise UserError(
                    f"Kafka would not {action} {getattr(name, 'topic', name)}: "
                    f"{error.args[0].str()}. `fraudstream topics` lists what is needed."
                ) from None


def _await_counts(kafka: Kafka, wanted: Mapping[str, int]) -> dict[str, int]:
    deadline = time.monotonic() + TIMEOUT_S
    while True:
        counts = partition_counts(kafka)
        if not (late := [name for name in wanted if counts.get(name, 0) < wanted[name]]):
            return counts
        if time.monotonic() > deadline:
            raise UserError(
                f"Kafka does not show {late[0]}. `fraudstream topics` lists what is needed."
            )
        time.sleep(0.05)
