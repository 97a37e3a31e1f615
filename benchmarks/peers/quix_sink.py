"""Quix Streams, scoring in a BatchingSink at each checkpoint. At least once.

Card windows are in its state store, with a changelog.
"""

from confluent_kafka import Producer
from quixstreams import Application
from quixstreams.sinks import BatchingSink

from benchmarks.peers.job import (
    GROUP,
    HOME,
    INPUT,
    OUTPUT,
    calm_collector,
    card_scoring,
    consumer_settings,
    job,
    producer_settings,
    scoring,
)


class Decisions(BatchingSink):
    def __init__(self, decide):
        super().__init__()
        own = {"bootstrap.servers": job.address, "delivery.report.only.error": True}
        self._decide, self._producer = decide, Producer(producer_settings() | own)

    def add(self, value, key, timestamp, headers, topic, partition, offset):
        # The base class would wrap each value in an object that nothing here reads.
        self._batches.setdefault(partition, []).append(value)

    def write(self, batch):
        partition, values = batch
        for decision in self._decide(values):
            self._producer.produce(OUTPUT, decision, None, partition)

    def flush(self):
        for batch in self._batches.items():
            self.write(batch)
        self._batches.clear()
        self._producer.flush()


def advance(value, card, _timestamp, _headers, state):
    advanced = cards.advance(card, state.get_bytes("window"), value)
    state.set_bytes("window", advanced[-1])
    return advanced


app = Application(
    job.address,
    consumer_group=GROUP,
    auto_offset_reset="earliest",
    commit_every=job.batch,
    commit_interval=job.commit_s,
    consumer_poll_timeout=min(job.commit_s, 0.01),
    consumer_extra_config=consumer_settings(),
    producer_extra_config=producer_settings(),
    state_dir=HOME / "state",
    broker_availability_timeout=0,
    loglevel="WARNING",
)
frame = app.dataframe(app.topic(INPUT, value_deserializer="bytes"))
if job.cards:
    cards = card_scoring()
    frame.apply(advance, stateful=True, metadata=True).sink(Decisions(cards.decide))
else:
    frame.sink(Decisions(scoring()))
calm_collector()
app.run()
