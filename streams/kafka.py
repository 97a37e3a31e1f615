"""A Kafka cluster, and clients for it whose settings lose nothing."""

import logging
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from models.errors import UserError
from streams.client_settings import PRODUCER_PROPERTIES
from streams.names import Names

TIMEOUT_S = 30.0
CONNECT_TIMEOUT_S = 5.0
_PASSING = (
    KafkaError._PARTITION_EOF,
    KafkaError._TRANSPORT,
    KafkaError._TIMED_OUT,
    KafkaError._ALL_BROKERS_DOWN,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
    KafkaError.LEADER_NOT_AVAILABLE,
    KafkaError.NOT_COORDINATOR,
    KafkaError.NOT_LEADER_FOR_PARTITION,
    KafkaError.REQUEST_TIMED_OUT,
)
REPEAT_LOG_S = 10.0


class _Seldom(logging.Filter):
    """In an outage, every client reports every attempt to connect."""

    _said_at = -REPEAT_LOG_S

    def filter(self, record: logging.LogRecord) -> bool:
        if not record.getMessage().startswith("FAIL"):
            return True
        if due := record.created > self._said_at + REPEAT_LOG_S:
            self._said_at = record.created
        return due


_client_log = logging.getLogger("librdkafka")
_client_log.addFilter(_Seldom())


@dataclass(frozen=True)
class Kafka:
    properties: Mapping[str, str] = field(repr=False)
    names: Names

    @property
    def address(self) -> str:
        return self.properties["bootstrap.servers"]

    @cached_property
    def admin(self) -> AdminClient:
        # It goes on asking a partition's former leader for as long as it trusts its metadata.
        return AdminClient(self._settings() | {"metadata.max.age.ms": 1000})

    @cached_property
    def cluster_id(self) -> str:
        return str(self.admin.list_topics(self.names.transactions, timeout=TIMEOUT_S).cluster_id)

    def check_reachable(self) -> None:
        """Say within seconds if the cluster cannot be reached, and why."""
        errors: list[KafkaError] = []
        deadline = time.monotonic() + CONNECT_TIMEOUT_S
        quiet: dict[str, Any] = {"error_cb": errors.append, "log_level": 0}
        try:
            # A producer, so that its own properties are checked too.
            probe = self.producer(**quiet, **{"enable.idempotence": False})  # type: ignore[arg-type]
        except KafkaException as error:
            raise UserError(f"The Kafka properties are not valid: {error.args[0].str()}") from None
        refusals = (KafkaError._AUTHENTICATION, KafkaError._SSL)
        while time.monotonic() < deadline and not any(e.code() in refusals for e in errors):
            try:
                probe.list_topics(self.names.transactions, timeout=0.5)
                return
            except KafkaException:
                probe.poll(0)
        causes = [e.str() for e in errors if e.code() != KafkaError._ALL_BROKERS_DOWN]
        raise UserError(
            f"Cannot reach Kafka at {self.address}: {causes[-1] if causes else 'no answer'}. Check "
            "the address and the security properties, or leave out -b to use the local broker."
        )

    def producer(self, transactional_id: str | None = None, **callbacks: Any) -> Producer:
        settings: dict[str, Any] = {
            "enable.idempotence": True,
            # Java's partitioner, so that every producer puts a card on the same partition.
            "partitioner": "murmur2_random",
            # A transaction that follows another at once is retried: 85 ms with the default.
            "retry.backoff.ms": 1,
            "retry.backoff.max.ms": 500,
            "linger.ms": 5,
            "batch.num.messages": 100_000,
            "queue.buffering.max.kbytes": 65_536,
            "message.timeout.ms": 60_000,
            "socket.nagle.disable": True,
        }
        if transactional_id:
            settings["transactional.id"] = transactional_id
        own = {k: v for k, v in self.properties.items() if k in PRODUCER_PROPERTIES}
        return Producer(self._settings() | settings | own | callbacks)

    def consumer(self, group: str | None = None, **settings: Any) -> Consumer:
        """A consumer of committed records. It joins no group unless it subscribes."""
        return Consumer(
            self._settings()
            | {
                "group.id": group or self.names.reader_group,
                "isolation.level": "read_committed",
                "enable.auto.commit": False,
                "enable.partition.eof": True,
                "auto.offset.reset": "earliest",
                "session.timeout.ms": 6000,
                "heartbeat.interval.ms": 1000,
                "fetch.queue.backoff.ms": 5,
                "fetch.wait.max.ms": 100,
                "queued.max.messages.kbytes": 32_768,
                "socket.nagle.disable": True,
            }
            | settings
        )

    def send(self, topic: str, values: Iterable[bytes]) -> None:
        """Send values, and return once the cluster holds them all."""
        sender = Sender(self)
        for value in values:
            sender.send(topic, value)
        sender.flush()

    def _settings(self) -> dict[str, Any]:
        shared = {k: v for k, v in self.properties.items() if k not in PRODUCER_PROPERTIES}
        return {
            "client.id": "fraudstream",
            "logger": _client_log,
            "log_level": 3,
            "allow.auto.create.topics": False,
            "reconnect.backoff.max.ms": 1000,
            **shared,
        }


def raise_if_lasting(error: KafkaError) -> None:
    """A consumer gets over an outage by itself. The watchdog ends one that does not."""
    if error.code() not in _PASSING:
        raise KafkaException(error)


def produce(
    producer: Producer, topic: str, value: bytes, key: bytes | None = None, **more: Any
) -> None:
    """Queue a record, waiting for room if need be."""
    while True:
        try:
            return producer.produce(topic, value, key, **more)
        except BufferError:
            producer.poll(0.005)


def produce_all(
    producer: Producer,
    topic: str,
    values: Iterable[bytes],
    keys: Iterable[bytes | None] | None = None,
    partitions: Iterable[int] | None = None,
) -> None:
    queue = producer.produce
    for value, key, partition in zip(
        values, keys or repeat(None), partitions or repeat(-1), strict=False
    ):
        try:
            queue(topic, value, key, partition)
        except BufferError:
            produce(producer, topic, value, key, partition=partition)


class Sender:
    """A producer that checks every delivery."""

    def __init__(self, kafka: Kafka) -> None:
        self._address = kafka.address
        # With `self` in the callback, the producer's threads and sockets would outlive the sender.
        failures = self._failures = list[KafkaError]()
        self.producer = kafka.producer(
            on_delivery=lambda error, _: failures.append(error),
            **{"delivery.report.only.error": True},  # type: ignore[arg-type]
        )

    def send(self, topic: str, value: bytes) -> None:
        produce(self.producer, topic, value)

    def check(self) -> None:
        self.producer.poll(0)
        if self._failures:
            raise UserError(
                f"Kafka at {self._address} did not take {len(self._failures):,} messages: "
                f"{self._failures[0].str()}. Check that it runs, then try again."
            )

    def flush(self) -> None:
        while self.producer.flush(0.2):  # In short waits, so that Ctrl-C is heard.
            self.check()
        self.check()
