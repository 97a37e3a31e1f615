"""A Faust app whose agent gets each fetch of a partition as one event.

Faust spends about 65 µs on an event, so it is given one for each chunk. It owns membership,
fetching and the agent loop. Positions are ours: it neither commits nor resets an offset.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import aiokafka
import faust
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from aiokafka.errors import NoOffsetForPartitionError, OffsetOutOfRangeError
from aiokafka.structs import ConsumerRecord, TopicPartition
from faust.app.base import BootStrategy
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, Message

from streams.client_settings import aiokafka_settings
from streams.kafka import Kafka

SESSION_TIMEOUT_S = 6
MAX_FETCH_RECORDS = 4096


@dataclass(frozen=True)
class Chunk:
    """Every committed record of a partition with an offset in [start, end). There may be none."""

    partition: int
    start: int
    end: int
    records: list[ConsumerRecord]


class _Thread(driver.AIOKafkaConsumerThread):
    app: Any

    def __post_init__(self) -> None:
        super().__post_init__()
        self._handed_over: dict[TopicPartition, int] = {}
        self._moved_in: Any = None
        """The assignment that `_handed_over` is about. Each new one resets the positions."""

    def _create_worker_consumer(self, transport: Any) -> aiokafka.AIOKafkaConsumer:
        return aiokafka.AIOKafkaConsumer(
            **aiokafka_settings(self.app.kafka.properties),
            group_id=self.app.conf.id,
            partition_assignment_strategy=[RoundRobinPartitionAssignor],
            isolation_level="read_committed",
            enable_auto_commit=False,
            auto_offset_reset="none",
            max_poll_records=MAX_FETCH_RECORDS,
            max_partition_fetch_bytes=4 * 2**20,
            session_timeout_ms=SESSION_TIMEOUT_S * 1000,
            heartbeat_interval_ms=1000,
            # The others wait this long for a member that heartbeats but does not join again.
            rebalance_timeout_ms=20_000,
            # A scorer that stands by never polls, and aiokafka would leave the group for good.
            max_poll_interval_ms=2**53,
            metadata_max_age_ms=5000,
        )

    async def move(self, positions: Mapping[int, int]) -> None:
        consumer = self._ensure_consumer()
        if self._moved_in is not (assignment := _assignment(consumer)):
            self._moved_in, self._handed_over = assignment, {}
        for tp in consumer.assignment():
            if tp.partition in positions:
                consumer.seek(tp, positions[tp.partition])
                self._handed_over[tp] = positions[tp.partition]

    async def on_thread_stop(self) -> None:
        # aiokafka lets this out of a fetch that waits for a broker. It has left the group by then.
        with suppress(asyncio.CancelledError):
            await super().on_thread_stop()

    async def _fetch_records(self, consumer: Any, *arguments: Any, **options: Any) -> Any:
        fetched: Any = {}
        try:
            fetched = await super()._fetch_records(consumer, *arguments, **options)
        except NoOffsetForPartitionError:
            pass  # It has not been moved yet.
        except OffsetOutOfRangeError as error:
            for tp in error.args[0].keys() & self._handed_over.keys():
                del self._handed_over[tp]
                self.app.out_of_range.add(tp.partition)
        if self._moved_in is not (assignment := _assignment(consumer)):
            return {}
        chunks = {}
        for tp in self._handed_over:
            state = assignment.state_value(tp)
            # The position also moves past transaction markers and aborted records.
            if state.has_valid_position and state.position > (start := self._handed_over[tp]):
                self._handed_over[tp] = state.position
                chunk = Chunk(tp.partition, start, state.position, fetched.get(tp, []))
                chunks[TP(*tp)] = [chunk]
        return chunks


def _assignment(consumer: Any) -> Any:
    return consumer._subscription.subscription.assignment


class _Consumer(driver.Consumer):
    app: Any
    _thread: _Thread

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    def _to_message(self, tp: TP, record: Any) -> Any:
        # Every chunk has the same offset, or Faust would drop those that follow a seek back.
        message = Message(tp.topic, tp.partition, 0, 0.0, 0, None, None, record, None, 0, 0, tp)
        message.generation_id = self.app.consumer_generation_id
        return message

    async def seek_to_committed(self) -> Mapping[TP, int]:
        """Faust calls this after each rebalance, and whenever it has dropped a fetch."""
        await self.move(await self.app.resume())
        return {}

    async def move(self, positions: Mapping[int, int]) -> None:
        await self._thread.call_thread(self._thread.move, positions)


class _Transport(driver.Transport):
    Consumer = _Consumer


class _PassThrough(faust.Schema[None, Chunk]):
    def loads_key(self, app: Any, message: Message, **_: Any) -> None:
        return None

    def loads_value(self, app: Any, message: Message, **_: Any) -> Any:
        return message.value


class _ConsumerOnly(BootStrategy):
    enable_kafka_producer = False
    enable_web = False


class ChunkApp(faust.App):
    """`resume` says where each partition that we own is to be read from."""

    BootStrategy = _ConsumerOnly

    def __init__(self, kafka: Kafka, resume: Callable[[], Awaitable[dict[int, int]]]) -> None:
        # They log each retry of an outage, with a traceback. What they give up on is `failure`.
        for name in ("aiokafka", "faust", "mode", __name__):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        super().__init__(
            kafka.names.scorer_group,
            broker="kafka://" + kafka.address.replace(",", ";"),
            store="memory://",
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            stream_wait_empty=False,
            stream_recovery_delay=0,
            stream_buffer_maxsize=4096,
            broker_commit_every=None,
            # Here it bounds only a restore, which the watchdog judges by its progress.
            broker_request_timeout=86_400,
        )
        self.kafka, self.resume = kafka, resume
        self.out_of_range: set[int] = set()
        """Partitions that do not hold the offset that was to be read next."""
        self.chunks = self.topic(kafka.names.transactions, schema=_PassThrough(), acks=False)

    def assignment(self) -> tuple[int, set[int]]:
        """The group's generation, and our partitions in it."""
        return self.consumer_generation_id, {tp.partition for tp in self.consumer.assignment()}

    @property
    def in_group(self) -> bool:
        group = self._coordinator
        beating = group and group._heartbeat_task and not group._heartbeat_task.done()
        return bool(beating and group.coordinator_id is not None and not self.rebalancing)

    @property
    def failure(self) -> BaseException | None:
        """Faust never asks for the coordinator's errors, and it waits until somebody does."""
        return self.crash_reason or getattr(self._coordinator, "_pending_exception", None)

    async def move(self, positions: Mapping[int, int]) -> None:
        await cast(_Consumer, self.consumer).move(positions)

    @property
    def _coordinator(self) -> Any:
        return getattr(cast(_Consumer, self.consumer)._thread._consumer, "_coordinator", None)

    def _create_directories(self) -> None:
        """Faust would make a folder for tables in the working folder."""

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker, self)
