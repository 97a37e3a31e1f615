"""The scorer: a Faust agent over batches of transactions."""

import asyncio
import gc
import logging
import os
import time
from collections.abc import AsyncIterable
from threading import Timer

import aiokafka.errors
import numpy as np

from models.errors import UserError
from models.features import extract
from models.transactions import Transactions
from models.version import Version
from models.windows import Windows
from streams.scorer.champion import Champion
from streams.scorer.feed import Feed
from streams.scorer.membership import Member
from streams.scorer.ownership import Ownership
from streams.scorer.risk_feed import RiskFeed
from streams.scorer.warming import Warming
from streams.service import Service
from streams.topics import Place
from training.entries import Entries

log = logging.getLogger(__name__)
TICK_S = 0.2
STOP_S = 5.0
IDLE_S = 60.0
"""A partition with no transaction for this long does not hold back the forgetting of risk."""


class Scorer:
    def __init__(self, service: Service) -> None:
        self._service, self._kafka = service, service.kafka
        manifest, ledger = service.await_model()
        self._champion = service.await_serving(self._load)
        self._risk_feed = RiskFeed(self._kafka, ledger, manifest.label_delay_s)
        self._warming = Warming(self._kafka, ledger, manifest.data.last_s)
        self._ownership = Ownership(self._kafka, self._warming, service.beat)
        self._feed = Feed(self._kafka, self._ownership, manifest.schema)
        self._complaint = ""

    def _load(self, name: str) -> Champion:
        champion = Champion(self._service.store, name)
        rehearse(champion.version)
        return champion

    async def run(self) -> None:
        self._app = app = Member(self._kafka, self._resume, self._feed.due)
        app.agent(app.turns, name="score")(self._score)
        app.finalize()
        starting = asyncio.ensure_future(app.start())
        # Batches make many short-lived objects and no cycles, so collect seldom.
        gc.freeze()
        gc.set_threshold(200_000, 20, 20)
        log.info("Serving %s.", self._champion.version.name)
        try:
            with self._service.watched(self._positions, "been outside its group, or stuck,"):
                await self._watch(starting)
        except aiokafka.errors.KafkaError as error:
            raise UserError(
                f"The scorer cannot read from Kafka at {self._kafka.address}: {error}. Check "
                "that it runs and allows what `fraudstream topics` lists."
            ) from None
        finally:
            await self._stop()

    async def _score(self, turns: AsyncIterable[int]) -> None:
        ownership = self._ownership
        async for number in turns:
            if not (taken := self._feed.take(number)) or ownership.failure:
                continue
            try:
                self._catch_up()
                ownership.open[number].process(*taken, self._champion, self._risk_feed.risk)
            except Exception as error:
                # Faust would restart the agent, with windows that are ahead of the last commit.
                ownership.set_back(number, error)

    async def _resume(self) -> None:
        # The next rebalance cancels this call, but could not stop a restore's thread.
        await asyncio.shield(self._ownership.own(self._app.assignment))

    async def _watch(self, starting: asyncio.Future[None]) -> None:
        app, ownership, task = self._app, self._ownership, starting
        while not self._service.stopping:
            await asyncio.sleep(TICK_S)
            await asyncio.to_thread(self._refresh)
            if task.done():
                task.result()
            ownership.settle()
            if failure := ownership.failure or app.failure:
                raise failure
            if task.done() and app.in_group:
                # Faust does not call `_resume` when it is left with no partition.
                if ownership.retry_due or (app.unassigned and not ownership.standing_by):
                    task = asyncio.ensure_future(self._resume())
                elif ownership.whole:
                    self._service.beat()
            self._catch_up()
            self._warming.release()

    def _catch_up(self) -> None:
        since = time.monotonic() - IDLE_S
        times = (p.time_s for p in self._ownership.open.values() if p.heard_at > since)
        self._risk_feed.catch_up(min(times, default=np.inf))

    def _refresh(self) -> None:
        try:
            self._champion.refresh()
        except Exception as error:  # Each model library has errors of its own.
            if repr(error) != self._complaint:
                log.error("Still serving %s. %r", self._champion.version.name, error)
            self._complaint = repr(error)

    def _positions(self) -> dict[Place, int]:
        topic, partitions = self._kafka.names.transactions, self._ownership.open.copy()
        return {(topic, number): p.next_offset for number, p in partitions.items()}

    async def _stop(self) -> None:
        """Commit, then leave the group, so that the next owner has nothing to do again."""
        self._ownership.failure = self._ownership.failure or UserError("The scorer stops.")
        for step in (self._ownership.close, self._app.stop):
            await asyncio.wait([asyncio.ensure_future(step())], timeout=STOP_S)


def rehearse(version: Version) -> None:
    """Load the compiled loops now, so that the first transaction does not wait for them."""
    schema, text = version.manifest.schema, np.full(1, "x", object)
    numeric = np.zeros((1, len(schema.numeric)))
    categorical = np.full((1, len(schema.categorical)), "x", object)
    batch = Transactions(text, np.zeros(1), text, text, numeric, categorical)
    features, _ = extract(batch, Windows(schema))
    version.model.score(features)
    version.model.explain(features, np.arange(1))
    Entries.none(1).table()


def run(service: Service) -> None:
    scorer = Scorer(service)
    # The loop is not closed: that would wait for threads that an outage of Kafka holds up.
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    try:
        loop.run_until_complete(scorer.run())
    except BaseException:
        deadline = Timer(STOP_S, os._exit, [1])
        deadline.daemon = True
        deadline.start()
        raise
