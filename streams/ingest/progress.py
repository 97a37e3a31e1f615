"""How far a source has been ingested: offsets that commit together with what they produced."""

import logging
import time
from collections.abc import Iterable, Mapping
from itertools import repeat
from pathlib import Path
from typing import Any

from confluent_kafka import Consumer, KafkaException, TopicPartition

from models.atomic import write_atomically
from models.errors import UserError
from streams import topics
from streams.ingest.source import Source
from streams.kafka import TIMEOUT_S, Kafka, produce_all
from streams.messages import DeadLetter, encode

log = logging.getLogger(__name__)
TRANSACTION_TIMEOUT_S = 20
"""So long at most does a killed ingest's open transaction hold the scorers up."""
RENEW_EVERY_S = 600.0
"""Kafka forgets the offsets of a group with no members a week after their last commit."""
_UNTOUCHED = "nothing ingested"


def group_name(kafka: Kafka, source: Source) -> str:
    """One topic may hold both transactions and their verdicts."""
    return kafka.names.ingest_id(source.topic + ".labels" * (source.kind != "transactions"))


class Progress:
    """`untouched` says that the start is fixed, and nothing has been ingested since."""

    def __init__(self, kafka: Kafka, home: Path, source: Source, consumer: Consumer) -> None:
        self._kafka, self._topic = kafka, source.topic
        names, group = kafka.names, group_name(kafka, source)
        self._output = names.transactions if source.kind == "transactions" else names.labels
        # 1. Fence any earlier ingest and end its open transaction. Only then are offsets final.
        timeouts: dict[str, Any] = dict.fromkeys(
            ("transaction.timeout.ms", "message.timeout.ms", "socket.timeout.ms"),
            TRANSACTION_TIMEOUT_S * 1000,
        )
        self._producer = kafka.producer(group, **timeouts)
        self._producer.init_transactions(TIMEOUT_S)
        self._group = consumer.consumer_group_metadata()
        # 2. Read them.
        where = topics.places(kafka, source.topic)
        stored = consumer.committed([TopicPartition(*place) for place in where], TIMEOUT_S)
        stored = [each for each in stored if each.offset >= 0]
        self.untouched = all(each.metadata == _UNTOUCHED for each in stored)
        note = home / "ingest" / group
        if not (stored or source.start) and note.exists() and note.read_text() == kafka.cluster_id:
            raise UserError(
                f"Kafka no longer has the offsets up to which {source.topic} was ingested. Say "
                "where to go on: --from-beginning may repeat records, and --from-end may skip some."
            )
        earliest = topics.offsets(kafka, where, earliest=True)
        ends = topics.offsets(kafka, where, committed=True)
        beginning = self.untouched and source.start == "beginning"
        start = earliest if stored or beginning else ends  # A partition added since is read whole.
        self.offsets = {partition: offset for (_, partition), offset in start.items()}
        for each in () if beginning else stored:
            if each.offset <= ends[source.topic, each.partition]:
                self.offsets[each.partition] = each.offset
            else:
                log.warning("Partition %d was made anew, and is read whole.", each.partition)
        self.start = "its beginning" if beginning else "where it stopped" if stored else "its end"
        # 3. Fix the start at once, or a crash would move it past what has arrived meanwhile.
        self._commit(self.offsets)
        write_atomically(note, kafka.cluster_id.encode())

    def advance(
        self,
        offsets: Mapping[int, int],
        values: list[bytes],
        keys: list[bytes | None],
        partition: int,
        dead: list[DeadLetter],
    ) -> None:
        """Output, dead letters and offsets become visible together, or not at all."""
        if offsets != self.offsets or time.monotonic() > self._committed_at + RENEW_EVERY_S:
            self.untouched = self.untouched and not (values or dead)
            self._commit(offsets, values, keys, partition, dead)

    def _commit(
        self,
        offsets: Mapping[int, int],
        values: Iterable[bytes] = (),
        keys: Iterable[bytes | None] = (),
        partition: int = -1,
        dead: Iterable[DeadLetter] = (),
    ) -> None:
        producer, state = self._producer, _UNTOUCHED if self.untouched else ""
        marks = [TopicPartition(self._topic, *place, state) for place in offsets.items()]
        try:
            producer.begin_transaction()
            produce_all(producer, self._output, values, keys, repeat(partition))
            produce_all(producer, self._kafka.names.dead_letters, map(encode, dead))
            producer.send_offsets_to_transaction(marks, self._group, TRANSACTION_TIMEOUT_S)
            producer.commit_transaction(TRANSACTION_TIMEOUT_S)
        except KafkaException as error:
            raise UserError(
                f"Ingest of {self._topic} could not commit: {error.args[0].str()}. Nothing is "
                "lost: the next one goes on from the last commit. Run one at a time for a topic."
            ) from None
        self.offsets, self._committed_at = dict(offsets), time.monotonic()
