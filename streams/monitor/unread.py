"""Where the records start that the ledger does not hold yet."""

import logging

from streams import topics
from streams.kafka import Kafka
from streams.topics import Place
from training.ledger import Progress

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
