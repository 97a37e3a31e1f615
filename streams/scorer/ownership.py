"""The partitions that a scorer owns: opened as they come, and opened again after a setback."""

import asyncio
import gc
import logging
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from confluent_kafka import KafkaException

from models.errors import UserError
from streams import topics
from streams.kafka import Kafka
from streams.scorer.partition import Partition
from streams.scorer.state import Incomplete
from streams.scorer.warming import Warming

log = logging.getLogger(__name__)
RETRY_S = 2.0
"""Long enough for a scorer that was fenced to hear that it has lost its partitions."""
ATTEMPTS = 3
OPENING_THREADS = 16


class Ownership:
    def __init__(self, kafka: Kafka, warming: Warming, beat: Callable[[], None]) -> None:
        self._kafka, self._warming, self._beat = kafka, warming, beat
        self.open: dict[int, Partition] = {}
        self.failure: BaseException | None = None
        """Why the scorer has to end."""
        self.standing_by = False
        self._owned: set[int] = set()
        self._dropped: list[Partition] = []
        self._setbacks = Counter[int]()
        self._generation = self._count = -1
        self._retry_at = 0.0
        self._lock = asyncio.Lock()
        self._threads = ThreadPoolExecutor(OPENING_THREADS)

    @property
    def whole(self) -> bool:
        return self._owned == self.open.keys()

    @property
    def retry_due(self) -> bool:
        return not (self.whole or self._lock.locked()) and time.monotonic() > self._retry_at

    async def own(self, assignment: Callable[[], tuple[int, set[int]]]) -> None:
        """Follow the group's generation and assignment."""
        async with self._lock:
            if not self.failure:
                try:
                    await self._own(*assignment())
                except Exception as error:
                    self.failure = error

    def settle(self) -> None:
        for number, partition in list(self.open.items()):
            try:
                partition.committer.check()
            except Exception as error:
                self.set_back(number, error)

    def set_back(self, number: int, error: BaseException) -> None:
        """Drop a partition that failed, to restore it later. One that fails on ends the scorer."""
        if isinstance(error, SystemError) and isinstance(error.__cause__, KafkaException):
            error = error.__cause__  # The client called a delivery callback while it raised this.
        if partition := self.open.get(number):
            self.drop(number)
            if partition.committer.commits:
                del self._setbacks[number]
        self._setbacks[number] += 1
        self._retry_at = time.monotonic() + RETRY_S
        hopeless = self._setbacks[number] >= ATTEMPTS
        if isinstance(error, KafkaException):
            cause = f"Partition {number} was interrupted: {error.args[0].str()}. Nothing is lost"
            if hopeless:
                self.failure = UserError(
                    f"{cause}. Check that Kafka runs and allows what `fraudstream topics` lists, "
                    "and that no other group of scorers has this prefix."
                )
            else:
                log.warning("%s: its owner goes on from the last commit.", cause)
        elif hopeless or not isinstance(error, Incomplete):
            self.failure = self.failure or error

    def drop(self, *numbers: int) -> None:
        self._dropped += [self.open.pop(number) for number in numbers if number in self.open]

    async def close(self) -> None:
        self.drop(*self.open)
        await self._close_dropped()

    async def _own(self, generation: int, owned: set[int]) -> None:
        if not (owned or self.standing_by):
            log.info("Standing by: the other scorers have all the partitions.")
        self._owned, self.standing_by = owned, not owned
        self.drop(*self.open.keys() - owned)
        # If we missed a generation, another scorer may have moved any partition on.
        if generation - self._generation not in (0, 1):
            self.drop(*self.open)
        self._generation = generation
        try:
            count = await asyncio.to_thread(self._partition_count)
        except KafkaException as error:
            for number in owned - self.open.keys():
                self.set_back(number, error)
            return
        if count != self._count:
            self._count = count
            self.drop(*self.open)
        await self._close_dropped()
        if new := sorted(owned - self.open.keys()):
            await asyncio.gather(*map(self._open, new))
            if self.whole:
                log.info("Scoring partition %s now.", ", ".join(map(str, sorted(owned))))

    def _partition_count(self) -> int:
        count = topics.partition_count(self._kafka, self._kafka.names.transactions)
        if count != self._count:
            topics.ensure_topics(self._kafka, count)
        return count

    async def _open(self, number: int) -> None:
        arguments = self._kafka, self._warming, number, self._count, self._beat
        loop = asyncio.get_running_loop()
        try:
            self.open[number] = await loop.run_in_executor(self._threads, Partition, *arguments)
        except Exception as error:
            self.set_back(number, error)

    async def _close_dropped(self) -> None:
        if self._dropped:
            loop = asyncio.get_running_loop()
            closing = [
                loop.run_in_executor(self._threads, p.committer.close) for p in self._dropped
            ]
            self._dropped = []
            await asyncio.gather(*closing)
            # A failure's traceback ties the windows into a cycle, and the scorer seldom collects.
            gc.collect()
