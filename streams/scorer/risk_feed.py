"""Merchant risk for a scorer: the history's, then all that the monitor publishes."""

from models.risk import Risk, Tally
from models.windows import LATENESS_S
from streams.internal_messages import unpack_risk
from streams.kafka import Kafka
from streams.reader import Reader
from training.ledger import Ledger
from training.warm_start import count_labels


class RiskFeed:
    def __init__(self, kafka: Kafka, ledger: Ledger, label_delay_s: float) -> None:
        self.risk = Risk(ledger.schema)
        self._reader: Reader | None = None
        if ledger.schema.merchant:
            self.risk.add(count_labels(Tally(ledger.schema), ledger.history(), label_delay_s))
            self._reader = Reader.of(kafka, kafka.names.risk)
            self.risk.add(unpack_risk([record.value for record in self._reader.to_end()]))

    def catch_up(self, time_s: float) -> None:
        """Take what has arrived, without waiting. No partition is before `time_s`."""
        if self._reader and (records := self._reader.poll(0)):
            arrived = unpack_risk([record.value for record in records])
            self.risk.add(arrived)
            # The monitor's time bounds it for a scorer that stands by, or that met a stray time.
            self.risk.forget(min(time_s, float(arrived["time"].min())) - LATENESS_S)
