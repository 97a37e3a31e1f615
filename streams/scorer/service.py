"""The scorer: a Faust agent over chunks of transactions."""

import asyncio
import gc
import logging
import time
from collections.abc import AsyncIterable

from models.errors import UserError
from streams import topics
from streams.scorer.batching import Chunk, ChunkApp
from streams.scorer.champion import Champion
from streams.scorer.partition import Partition
from streams.scorer.risk_feed import RiskFeed
from streams.service import Service

log = logging.getLogger(__name__)
TICK_S = 0.2
OUTSIDE_GROUP_S = 90.0


class Scorer:
    def __init__(self, service: Service) -> None:
        self._service, self._kafka = service, service.kafka
        manifest, self._ledger = service.await_model()
        self._champion = Champion(service.store, manifest.name)
        self._feed = RiskFeed(self._kafka, self._ledger, manifest.label_delay_s)
        self._partitions: dict[int, Partition] = {}
        self._generation = self._count = -1
        self._failure: BaseException | None = None
        self._resuming = asyncio.Lock()

    async def run(self) -> None:
        self._app = app = ChunkApp(self._kafka, self._resume)
        app.agent(app.chunks, name="score")(self._score)
        app.finalize()
        starting = asyncio.ensure_future(app.start())
        # Batches make many short-lived objects and no cycles, so collect seldom.
        gc.freeze()
        gc.set_threshold(200_000, 20, 20)
        try:
            await self._watch(starting)
        finally:
            await app.stop()
        self._release(set(self._partitions))

    async def _score(self, chunks: AsyncIterable[Chunk]) -> None:
        async for chunk in chunks:
            partition = self._partitions.get(chunk.partition)
            if self._failure or partition is None or chunk.end <= partition.next_offset:
                continue
            if chunk.start > partition.next_offset:
                # Faust drops queued chunks when it rebalances. Never step over one.
                await self._app.move({chunk.partition: partition.next_offset})
                continue
            try:
                self._feed.catch_up(min(p.time_s for p in self._partitions.values()))
                partition.process(chunk, self._champion, self._feed.risk)
            except Exception as error:
                # Faust would restart the agent, with windows that are ahead of the last commit.
                self._failure = error

    async def _resume(self, owned: set[int]) -> dict[int, int]:
        async with self._resuming:
            try:
                await self._own(owned)
            except Exception as error:
                self._failure = error
            return {number: p.next_offset for number, p in self._partitions.items()}

    async def _own(self, owned: set[int]) -> None:
        generation = self._app.consumer_generation_id
        # If we missed a generation, another scorer may have moved any partition on.
        count = topics.partition_counts(self._kafka)[self._kafka.names.transactions]
        unbroken = generation - self._generation in (0, 1) and count == self._count
        kept = owned if unbroken else set()
        self._generation, self._count = generation, count
        self._release(self._partitions.keys() - kept)
        if new := sorted(owned - self._partitions.keys()):
            topics.ensure_topics(self._kafka, count)
            opening = (
                asyncio.to_thread(Partition, self._kafka, self._ledger, n, count) for n in new
            )
            self._partitions |= zip(new, await asyncio.gather(*opening), strict=True)
            numbers = ", ".join(map(str, sorted(owned)))
            log.info("Scoring partition %s with %s.", numbers, self._champion.version.name)

    def _release(self, numbers: set[int]) -> None:
        for number in numbers:
            try:
                self._partitions.pop(number).close()
            except UserError as error:
                log.warning("%s", error)

    async def _watch(self, starting: asyncio.Future[None]) -> None:
        app, in_group_at = self._app, time.monotonic()
        while not self._service.stopping:
            await asyncio.sleep(TICK_S)
            await asyncio.to_thread(self._champion.refresh)
            if starting.done():
                starting.result()
            if failure := self._failure or app.crash_reason:
                raise failure
            for partition in self._partitions.values():
                partition.settle(wait=False)
            if app.unassigned:
                self._release(set(self._partitions))
            if starting.done() and not app.rebalancing:
                in_group_at = time.monotonic()
                self._service.beat()
            elif time.monotonic() > in_group_at + OUTSIDE_GROUP_S:
                raise UserError(
                    f"The scorer has been outside its group for {OUTSIDE_GROUP_S:.0f} s."
                )


def run(service: Service) -> None:
    asyncio.run(Scorer(service).run())
