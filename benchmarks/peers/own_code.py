"""fraudstream's own decoding, scoring and encoding, for peers to call. Only this file does."""

import time

from models.features import extract
from models.risk import Risk, Tally
from models.store import Store
from models.version import Version
from models.windows import Windows
from streams.messages import encode
from streams.scorer.outcomes import decisions
from streams.transaction_codec import TransactionCodec
from training.ledger import Ledger
from training.warm_start import count_labels, earlier_rows


def messages(schema, batch):
    return TransactionCodec(schema).encode(batch)


class Scoring:
    """From a batch of transactions' messages to their decisions' messages."""

    def __init__(self, home):
        store = Store(home)
        self._version = Version.load(store, store.champion().name)
        manifest = self._version.manifest
        schema, ledger = manifest.schema, Ledger(home, "none", manifest.schema)
        self._codec, self._windows, self._risk = TransactionCodec(schema), Windows(schema), None
        self._windows.log.append(earlier_rows(ledger, manifest.data.last_s + 1))
        if schema.merchant:
            self._risk = Risk(schema)
            self._risk.add(count_labels(Tally(schema), ledger.history(), manifest.label_delay_s))

    def __call__(self, values):
        batch, _, _ = self._codec.decode(values, time.time())
        scores = self._version.model.score(extract(batch, self._windows, self._risk)[0])
        return list(map(encode, decisions(self._version, batch, scores)))
