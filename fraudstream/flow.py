"""Throughput, lag and latency, from offsets and a few records, at a cost that load cannot raise."""

import random
import time
from dataclasses import dataclass, replace

from confluent_kafka import TopicPartition

from streams import topics
from streams.kafka import Kafka

ANSWER_S = 5.0
PROBE_EVERY_S = 0.005
_SMALL_FETCHES = {"max.partition.fetch.bytes": "1024", "queued.min.messages": "1"}


@dataclass(frozen=True)
class Reading:
    """Sums over the input's partitions."""

    at: float
    received: int
    scored: int
    lag: int

    def rate_since(self, earlier: "Reading") -> float:
        return max(self.scored - earlier.scored, 0) / (self.at - earlier.at)


class Flow:
    def __init__(self, kafka: Kafka) -> None:
        self._kafka, self._topic = kafka, kafka.names.transactions
        self._where = topics.places(kafka, self._topic)
        # This waits for the group's coordinator, which a new cluster lacks.
        topics.group_offsets(kafka, kafka.names.scorer_group, self._where)
        # It never joins. Asked the same, the admin client can abort while the coordinator moves.
        uncommitted = {"isolation.level": "read_uncommitted"}
        self._group = kafka.consumer(kafka.names.scorer_group, **uncommitted)
        self._consumer = replace(
            kafka, properties={**kafka.properties, **_SMALL_FETCHES}
        ).consumer()

    def close(self) -> None:
        self._consumer.close()
        self._group.close()

    def read(self) -> Reading:
        described = self._kafka.admin.list_topics(self._topic, timeout=ANSWER_S)
        where = [(self._topic, number) for number in described.topics[self._topic].partitions]
        self._where = where
        starts = topics.offsets(self._kafka, where, earliest=True)
        committed, at = self._committed(), time.time()
        ends = topics.offsets(self._kafka, where, committed=True)
        done = {place: max(committed.get(place[1], 0), starts[place]) for place in where}
        lag = sum(max(ends[place] - done[place], 0) for place in where)
        return Reading(at, sum(ends.values()), sum(done.values()), lag)

    def sample_latency_ms(self, patience_s: float) -> tuple[float, int] | None:
        """Wait for a commit, and time a random transaction of it from its Kafka timestamp.

        Returns also how many transactions the sample stands for.
        """
        before, deadline = self._committed(), time.monotonic() + patience_s
        while time.monotonic() < deadline:
            time.sleep(PROBE_EVERY_S)
            after, seen_ms = self._committed(), time.time() * 1000
            batches = {n: range(before[n], end) for n, end in after.items() if n in before}
            if total := sum(sizes := [len(batch) for batch in batches.values()]):
                [number] = random.choices(list(batches), sizes)
                sent_ms = self._timestamp_ms(number, batches[number])
                return None if sent_ms is None else (max(seen_ms - sent_ms, 0), total)
            before = after
        return None

    def _timestamp_ms(self, partition: int, batch: range) -> int | None:
        self._consumer.assign([TopicPartition(self._topic, partition, random.choice(batch))])
        try:
            message = self._consumer.poll(2)
        finally:
            self._consumer.unassign()
        if message is None or message.error() or message.offset() not in batch:
            return None
        return message.timestamp()[1]

    def _committed(self) -> dict[int, int]:
        found = self._group.committed([TopicPartition(*place) for place in self._where], ANSWER_S)
        return {p.partition: p.offset for p in found if p.offset >= 0}


def latency_summary(samples: list[tuple[float, int]]) -> dict[str, float] | None:
    """The median over transactions, and the slowest sample."""
    if not samples:
        return None
    ordered, left = sorted(samples), sum(weight for _, weight in samples) / 2
    median = next(latency for latency, weight in ordered if (left := left - weight) < 0)
    return {"median_ms": median, "slowest_ms": ordered[-1][0], "samples": len(samples)}
