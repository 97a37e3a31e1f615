"""How a stretch of the stream went, from what is on the topics."""

from dataclasses import dataclass

import numpy as np
import orjson

from models.arrays import Flags, Floats, Texts
from models.schema import Schema
from models.transactions import Columns
from streams.kafka import Kafka
from streams.reader import Reader, Record
from training.metrics import alert_quality, average_precision


@dataclass(frozen=True)
class Scoreboard(Columns):
    """A row for each decision."""

    time: Floats
    model: Texts
    score: Floats
    alert: Flags
    fraud: Flags
    amount: Floats
    latency_ms: Floats
    """From the producer's send to a consumer's receipt of the committed decision."""

    @classmethod
    def of(cls, kafka: Kafka, schema: Schema, received: list[tuple[Record, float]]) -> "Scoreboard":
        """`received` holds each decision with the wall time when it arrived."""
        sent, frauds = {}, set()
        with Reader.of(kafka, kafka.names.transactions, kafka.names.labels) as reader:
            for record in reader.to_end():
                message = orjson.loads(record.value)
                if record.topic == kafka.names.transactions:
                    sent[message["id"]] = record.timestamp_ms, message.get(schema.amount)
                elif message["is_fraud"]:
                    frauds.add(message["id"])
        decisions = [orjson.loads(record.value) for record, _ in received]
        sent_ms, amount = np.array([sent[d["id"]] for d in decisions], float).reshape(-1, 2).T
        return cls(
            np.array([schema.parse_time(d["time"]) for d in decisions]),
            np.array([d["model"] for d in decisions], object),
            np.array([d["score"] for d in decisions]),
            np.array([d["alert"] for d in decisions], bool),
            np.array([d["id"] in frauds for d in decisions], bool),
            amount,
            np.array([wall_s * 1000 for _, wall_s in received]) - sent_ms,
        )

    def summary(self) -> dict[str, float | list[str]]:
        quality = alert_quality(self.fraud, self.alert, self.amount)
        p50, p99 = np.quantile(self.latency_ms, [0.5, 0.99]).tolist()
        return {
            "models": list(dict.fromkeys(self.model.tolist())),
            "transactions": len(self),
            "frauds": int(self.fraud.sum()),
            "alerts": int(self.alert.sum()),
            "precision": quality.precision,
            "recall": quality.recall,
            "pr_auc": average_precision(self.fraud, self.score),
            "money_caught": quality.money_caught,
            "money_missed": quality.money_missed,
            "latency_p50_ms": p50,
            "latency_p99_ms": p99,
        }
