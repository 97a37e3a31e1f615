"""A simulated stream, a home trained on its first days, and a producer that outlasts outages."""

import itertools
import math

import numpy as np
import pandas as pd
from confluent_kafka import Producer

from fraudstream.inputs import tokens
from models.transactions import FRAUD, Dataset
from replay.files import stream
from replay.simulator import simulate
from streams.kafka import produce, produce_all
from streams.label_codec import encode_labels
from streams.partitioning import card_partitions
from streams.transaction_codec import TransactionCodec
from training.entries import Verdicts

LABEL_DELAY_S = 86_400
BAD = (b"hello", b"[]", b'{"id": "x"}', b"\xff", b"")
SMALL_RECIPE = """
folds = 2
max_genuine = 5000
static = [{ use = "default-trees", trees = 20, depth = 3, rate = 0.3, extra_trees = 0 }]
sequence = [{ use = "default-network", units = 4, hidden = 0, batches = 20 }]
"""


def prepare(home, folder, cards, days, seed, history_days=6, settings=""):
    """Train two versions on the first days. Returns the file of the `days` that follow."""
    frame = simulate(cards, history_days + days, seed)
    frame["time"] -= pd.Timedelta(days=3650)  # No day may be in the future.
    later = frame.time >= frame.time.min().floor("D") + pd.Timedelta(days=history_days)
    frame[~later].to_parquet(folder / "history.parquet")
    frame[later].to_parquet(folder / "stream.parquet")
    (folder / "small.toml").write_text(SMALL_RECIPE)
    home.folder.mkdir(exist_ok=True)
    (home.folder / "settings.toml").write_text(f"retrain_on_drift = false\n{settings}")
    for version_seed in (1, 2):
        recipe = ("--recipe", folder / "small.toml", "--seed", version_seed)
        home.run("train", folder / "history.parquet", *recipe, "--label-delay", "1d")
    return folder / "stream.parquet"


class Load:
    """Sends a file's transactions keyed by card, and its frauds' labels."""

    def __init__(self, home, file, partitions):
        self._schema, self._names = home.context.store.schema(), home.context.names
        self._partitions, self._codec = partitions, TransactionCodec(self._schema)
        self.rows = stream(file, self._schema, tokens(home.context))
        self._batches, self._batch = iter(self.rows), []
        self._bad = itertools.cycle(BAD)
        self.sent = self.labels = 0
        self.bad_places = []
        self._producer = Producer(
            {
                "bootstrap.servers": home.bootstrap,
                "enable.idempotence": True,
                "message.timeout.ms": 600_000,
                "reconnect.backoff.max.ms": 1000,
                "compression.type": "lz4",
                "log_level": 0,
            }
        )

    @property
    def left(self):
        return len(self.rows) - self.sent

    def send(self, count):
        count = min(math.ceil(count), self.left)
        while count:
            self._batch = self._batch if len(self._batch) else next(self._batches)
            part, self._batch = self._batch[:count], self._batch[count:]
            self._send(part)
            count -= len(part)
        self._producer.poll(0)

    def send_bad(self, partition):
        def delivered(error, message):
            assert error is None, error
            self.bad_places.append((message.partition(), message.offset()))

        value, topic = next(self._bad), self._names.transactions
        produce(self._producer, topic, value, partition=partition, on_delivery=delivered)

    def flush(self):
        assert self._producer.flush(300) == 0, "the input was not delivered"

    def _send(self, part: Dataset):
        batch = part.transactions
        keys = [card.encode() for card in batch.card]
        partitions = card_partitions(batch.card, self._partitions).tolist()
        values = self._codec.encode(batch)
        produce_all(self._producer, self._names.transactions, values, keys, partitions)
        frauds = batch[part.label == FRAUD]
        verdicts = Verdicts(frauds.id, np.ones(len(frauds), bool), frauds.time + LABEL_DELAY_S)
        produce_all(self._producer, self._names.labels, encode_labels(self._schema, verdicts))
        self.sent += len(batch)
        self.labels += len(frauds)
