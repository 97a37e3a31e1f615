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
from streams.catching_up import await_ledger
from streams.kafka import raise_if_lasting
from streams.label_codec import FUTURE_S
from streams.messages import MONITOR, BadMessage, DeadLetter, RetrainRequest, decode, encode
from streams.reader import origin
from streams.service import Service
from streams.topics import Place
from training.ledger import Ledger
from training.retraining import Occasion, retrain
from training.settled import settled_examples

log = logging.getLogger(__name__)
_decoder = msgspec.json.Decoder(RetrainRequest)


class Trainer:
    def __init__(self, service: Service) -> None:
        self._service, self._kafka, self._store = service, service.kafka, service.store
        self._consumer = self._kafka.consumer(self._kafka.names.trainer_group)
        self._positions: dict[Place, int] = {}
        self._in_group = False

    def run(self) -> None:
        with self._service.watched(self._positions.copy, "been outside its group, or stuck,"):
            self._serve()

    def _joined(self, *_: object) -> None:
        self._in_group = True

    def _left(self, *_: object) -> None:
        self._in_group = False
        self._positions.clear()

    def _serve(self) -> None:
        self._consumer.subscribe([self._kafka.names.retrain], self._joined, self._left)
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
                if self._in_group:
                    self._service.beat()
        finally:
            self._consumer.close()

    def _poll(self) -> list[Message]:
        messages = self._consumer.consume(1000, 0.2)
        for message in messages:
            topic, partition, offset = origin(message)
            if (error := message.error()) is None:
                self._positions[topic, partition] = offset + 1
            elif error.code() == KafkaError._PARTITION_EOF:
                self._positions[topic, partition] = offset
            else:
                raise_if_lasting(error)
        return [message for message in messages if message.error() is None]

    def _commit(self, message: Message) -> None:
        topic, partition, offset = origin(message)
        answered = [TopicPartition(topic, partition, offset + 1)]
        try:
            self._consumer.commit(offsets=answered, asynchronous=False)
        except KafkaException as error:
            log.warning("A request may be answered again: %s.", error.args[0].str())

    def _requests(self, messages: list[Message]) -> list[RetrainRequest]:
        requests, dead, schema = [], [], self._store.schema()
        answered = {id_ for event in self._store.journal.events()[0] for id_ in event.requests}
        for message in messages:
            try:
                request = decode(_decoder, message.value())
                if schema:
                    _check_times(schema, request)
                if request.id not in answered:
                    requests.append(request)
            except BadMessage as fault:
                dead.append(encode(DeadLetter(*origin(message), str(fault))))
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
        started = time.monotonic()
        try:
            if not self._store.active():
                self._store.journal.record(None, "skipped", None, NO_MODEL, "trainer", ids)
                return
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


def _check_times(schema: Schema, request: RetrainRequest) -> None:
    for field, value in (("time", request.time), ("since", request.since)):
        try:
            if value is not None and not -1e10 < schema.parse_time(value) < time.time() + FUTURE_S:
                raise BadMessage(f"Field `{field}` is far in the future or the past.")
        except UserError:
            raise BadMessage(
                f"Field `{field}` is not written like the transactions' times."
            ) from None


def retrain_from_ledger(service: Service, requests: list[RetrainRequest]) -> None:
    manifest = service.store.champion()
    ledger = Ledger(service.home, service.kafka.names.prefix, manifest.schema)
    # A person means all that was sent. The monitor asks only about what the ledger holds.
    if any(r.by != MONITOR for r in requests) and not await_ledger(service.kafka, ledger):
        log.warning("The scorers or the monitor are behind. Retraining on what the ledger has.")
    clock_s = ledger.progress().clock_s
    clock_s = manifest.data.last_s if clock_s is None else clock_s
    why = occasion(manifest.schema, requests, clock_s)
    # A time ahead of the stream would count transactions as genuine before their labels are due.
    time_s = min(why.time_s, float(ledger.entries(since_s=clock_s).time.max(initial=clock_s)))
    why = replace(why, time_s=time_s, injected_drift=ledger.has_injected_drift())
    log.info("Retraining: %r.", why.reason)
    examples = settled_examples(
        manifest,
        ledger.history(),
        ledger.all_entries,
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
