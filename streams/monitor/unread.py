"""The records that the ledger does not hold yet."""

import logging
from itertools import islice

from streams import topics
from streams.internal_messages import unpack_entries
from streams.kafka import Kafka
from streams.reader import Reader
from streams.topics import Place
from training.ledger import Ledger, Progress

log = logging.getLogger(__name__)


def unread_from(kafka: Kafka, where: list[Place], progress: Progress) -> dict[Place, int]:
    positions = topics.offsets(kafka, where, earliest=True)
    # Offsets of another cluster mean nothing here.
    offsets = progress.offsets if progress.cluster == kafka.cluster_id else []
    for topic, partition, offset in offsets:
        if (earliest := positions.get((topic, partition))) is not None:
            if offset < earliest:
                log.error(
                    "Kafka deleted %d records of %s before the monitor read them. The ledger "
                    "lacks them.",
                    earliest - offset,
                    topic,
                )
            positions[topic, partition] = max(offset, earliest)
    return positions


def complete_ledger(kafka: Kafka, ledger: Ledger, where: list[Place]) -> None:
    """Add the unread features of partitions whose writers are fenced.

    The monitor reads these rows again later, and the ledger counts each once.
    """
    progress = ledger.progress()
    with Reader(kafka, unread_from(kafka, where, progress)) as reader:
        records = reader.to_end(limit=256, at_least=topics.offsets(kafka, where))
        while messages := [record.value for record in islice(records, 256)]:
            ledger.append_entries(unpack_entries(messages))
    if progress.cluster != kafka.cluster_id:
        ledger.save_progress(Progress(clock_s=progress.clock_s, cluster=kafka.cluster_id))
