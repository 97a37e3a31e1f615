"""Which partition a card belongs on: where Java's partitioner puts its key."""

import numpy as np
from confluent_kafka import murmur2

from models.arrays import Ints, Texts


def card_partitions(cards: Texts, partitions: int) -> Ints:
    """A transaction with no card belongs on partition 0."""
    if partitions == 1:
        return np.zeros(len(cards), np.int64)
    found = (murmur2(card.encode(), partitions) if card else 0 for card in cards.tolist())
    return np.fromiter(found, np.int64, len(cards))
