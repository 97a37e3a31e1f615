"""A Faust app whose agent gets one event for each turn of a partition, and not for each record.

Faust owns membership and the agent loop. Positions are ours: it neither reads, commits nor resets
an offset. An event only names its partition, so one that Faust drops or repeats does no harm.
"""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any, cast

import aiokafka
import faust
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from faust.app.base import BootStrategy
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, Message

from streams.client_settings import aiokafka_settings
from streams.kafka import Kafka

SESSION_TIMEOUT_S = 6


class _Thread(driver.AIOKafkaConsumerThread):
    app: Any

    def _create_worker_consumer(self, transport: Any) -> aiokafka.AIOKafkaConsumer:
        return aiokafka.AIOKafkaConsumer(
            **aiokafka_settings(self.app.kafka.properties),
            group_id=self.app.conf.id,
            partition_assignment_strategy=[RoundRobinPartitionAssignor],
            enable_auto_commit=False,
            session_timeout_ms=SESSION_TIMEOUT_S * 1000,
            heartbeat_interval_ms=1000,
            # The others wait this long for a member that heartbeats but does not join again.
            rebalance_timeout_ms=20_000,
            # This consumer never polls, and aiokafka would leave the group for good.
            max_poll_interval_ms=2**53,
            metadata_max_age_ms=5000,
        )

    async def on_start(self) -> None:
        await super().on_start()
        self._ensure_consumer()._fetcher._fetch_task.cancel()


class _Consumer(driver.Consumer):
    app: Any
    _thread: _Thread

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def getmany(self, timeout: float) -> AsyncIterator[tuple[TP, Message]]:
        if not self.flow_active:
            await self.wait(self.can_resume_flow)  # type: ignore[arg-type]
            return
        for number in self.app.due():
            tp = TP(self.app.kafka.names.transactions, number)
            value: Any = number
            message = Message(*tp, 0, 0.0, 0, None, None, value, None, 0, 0, tp)
            message.generation_id = self.app.consumer_generation_id
            yield tp, message

    async def seek_to_committed(self) -> Mapping[TP, int]:
        """Faust calls this after each rebalance."""
        await self.app.resume()
        return {}


class _Transport(driver.Transport):
    Consumer = _Consumer


class _PassThrough(faust.Schema[None, int]):
    def loads_key(self, app: Any, message: Message, **_: Any) -> None:
        return None

    def loads_value(self, app: Any, message: Message, **_: Any) -> Any:
        return message.value


class _ConsumerOnly(BootStrategy):
    enable_kafka_producer = False
    enable_web = False


class Member(faust.App):
    """`resume` opens the partitions that we own. `due` names those whose turn it is."""

    BootStrategy = _ConsumerOnly

    def __init__(
        self, kafka: Kafka, resume: Callable[[], Awaitable[None]], due: Callable[[], list[int]]
    ) -> None:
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
        self.kafka, self.resume, self.due = kafka, resume, due
        self.turns = self.topic(kafka.names.transactions, schema=_PassThrough(), acks=False)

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

    @property
    def _coordinator(self) -> Any:
        return getattr(cast(_Consumer, self.consumer)._thread._consumer, "_coordinator", None)

    def _create_directories(self) -> None:
        """Faust would make a folder for tables in the working folder."""

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker, self)
