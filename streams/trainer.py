"""The trainer: it answers retraining requests, in a process of its own."""

import logging
import time
from concurrent.futures import Future
from dataclasses import replace
from threading import Thread

import msgspec
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from models.errors import UserError
from models.schema import Schema
from models.store import NO_MODEL
from models.version import Version
from streams.audit import publish_journal
from streams.messages import MONITOR, BadMessage, DeadLetter, RetrainRequest, decode, encode
from streams.service import Service
from training.retraining import Occasion, retrain
from training.settled import settled_examples

log = logging.getLogger(__name__)
_decoder = msgspec.json.Decoder(RetrainRequest)


class Trainer:
    def __init__(self, service: Service) -> None:
        self._service, self._kafka, self._store = service, service.kafka, service.store
        self._consumer = self._kafka.consumer(self._kafka.names.trainer_group)

    def run(self) -> None:
        self._consumer.subscribe([self._kafka.names.retrain])
        log.info("Waiting for retraining requests.")
        waiting: list[Message] = []
        work: Future[None] | None = None
        answering: list[Message] = []
        try:
            while not self._service.stopping:
                # Requests that come during a retraining are answered together by the next.
                waiting += self._poll()
                if work and work.done():
                    work.result()
                    self._commit(answering[-1])
                    work = None
                if waiting and work is None:
                    work, answering, waiting = self._start(self._requests(waiting)), waiting, []
                publish_journal(self._kafka, self._store)
                self._service.beat()
        finally:
            self._consumer.close()

    def _poll(self) -> list[Message]:
        messages = self._consumer.consume(1000, 0.2)
        for error in filter(None, (message.error() for message in messages)):
            if error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
        return [message for message in messages if message.error() is None]

    def _commit(self, message: Message) -> None:
        place = message.topic() or "", message.partition() or 0, (message.offset() or 0) + 1
        self._consumer.commit(offsets=[TopicPartition(*place)], asynchronous=False)

    def _requests(self, messages: list[Message]) -> list[RetrainRequest]:
        requests, dead = [], []
        for message in messages:
            try:
                requests.append(decode(_decoder, message.value()))
            except BadMessage as fault:
                place = message.topic() or "", message.partition() or 0, message.offset() or 0
                dead.append(encode(DeadLetter(*place, str(fault))))
        if dead:
            self._kafka.send(self._kafka.names.dead_letters, dead)
        return requests

    def _start(self, requests: list[RetrainRequest]) -> Future[None]:
        """Work in a daemon thread: a stop need not wait, and an unanswered request stays queued."""
        work: Future[None] = Future()

        def answer() -> None:
            try:
                if requests:
                    self._answer(requests)
                work.set_result(None)
            except BaseException as error:
                work.set_exception(error)

        Thread(target=answer, daemon=True).start()
        return work

    def _answer(self, requests: list[RetrainRequest]) -> None:
        ids = [request.id for request in requests if request.id]
        if not self._store.active():
            self._store.journal.record(None, "skipped", None, NO_MODEL, "trainer", ids)
            return
        started = time.monotonic()
        try:
            retrain_from_ledger(self._service, requests)
        except Exception as error:
            log.error(
                "Retraining failed: %s", error, exc_info=not isinstance(error, UserError | OSError)
            )
            self._store.journal.record(None, "failed", None, str(error), "trainer", ids)
        else:
            last = self._store.journal.events()[0][-1]
            seconds = time.monotonic() - started
            log.info("%s after %.0f s: %s.", last.event.capitalize(), seconds, last.reason)


def retrain_from_ledger(service: Service, requests: list[RetrainRequest]) -> None:
    manifest, ledger = service.await_model()
    clock_s = ledger.progress().clock_s
    why = occasion(manifest.schema, requests, manifest.data.last_s if clock_s is None else clock_s)
    why = replace(why, injected_drift=ledger.has_injected_drift())
    log.info("Retraining: %r.", why.reason)
    examples = settled_examples(
        manifest,
        ledger.history(),
        ledger.entries(),
        ledger.all_verdicts(),
        why.time_s,
        service.policy,
    )
    retrain(
        service.store, Version.load(service.store, manifest.name), examples, why, service.policy
    )


def occasion(schema: Schema, requests: list[RetrainRequest], clock_s: float) -> Occasion:
    """Several requests as one. The monitor's are about the time when it asked, others about now."""

    def seconds(time: float | str | None) -> float | None:
        try:
            return None if time is None else schema.parse_time(time)
        except UserError:
            return None

    times = [seconds(request.time) if request.by == MONITOR else None for request in requests]
    onsets = [s for request in requests if (s := seconds(request.since)) is not None]
    return Occasion(
        time_s=max(clock_s if time_s is None else time_s for time_s in times),
        reason="; ".join(dict.fromkeys(request.reason for request in requests))[:1000],
        since_s=min(onsets, default=None),
        requests=[request.id for request in requests if request.id],
    )


def run(service: Service) -> None:
    with service.alone("trainer"):
        Trainer(service).run()
