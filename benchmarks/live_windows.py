"""Peak memory and speed of one real scorer whose 8 partitions hold many cards.

python benchmarks/live_windows.py --home DIR --cards 1000000

Random transactions, 30 a card in 30 days, are written to the state topic as a scorer writes them.
A scorer restores them, and then works off a backlog at the same density.
"""

import json
from pathlib import Path

import click
import numpy as np
from live_run import Run, cpu_s, peak_mb, running, train_on_simulated

from models.durations import DAY_S
from models.schema import Schema
from models.transactions import Transactions, text_keys
from models.window_log import row_dtype
from models.windows import keep_s, step_names
from replay.simulator import simulate
from streams import topics
from streams.kafka import produce_all
from streams.partitioning import card_partitions
from streams.scorer.state import PartitionState
from streams.transaction_codec import TransactionCodec

START_S, STEP_ROWS, MERCHANTS = 1.74e9, 2**17, 10_000
random = np.random.default_rng(0)


def write_state(run: Run, schema: Schema, cards: np.ndarray, gap_s: float) -> int:
    owners, merchants = card_partitions(cards, 8), text_keys(names("M", MERCHANTS))
    producer, count = run.kafka.producer(), int(keep_s(schema) / gap_s / 8)
    for partition in range(8):
        state = PartitionState(run.kafka, schema, partition, 8)
        keys = text_keys(cards[owners == partition])
        for first in range(0, count, STEP_ROWS):
            rows = np.zeros(min(STEP_ROWS, count - first), row_dtype(len(step_names(schema))))
            rows["time"] = START_S + (first - count + np.arange(len(rows))) * 8 * gap_s
            rows["card"], rows["merchant"] = (
                random.choice(k, len(rows)) for k in (keys, merchants)
            )
            rows["step"] = 100 * random.random((len(rows), 1), np.float32)
            state.windows.log.append(rows)
            state.write(producer, state.change(rows, 0))
        assert producer.flush(300) == 0
    return 8 * count


def names(letter: str, count: int) -> np.ndarray:
    return np.array([f"{letter}{number:07}" for number in range(count)], object)


def encoded(schema: Schema, cards: np.ndarray, times: np.ndarray) -> tuple[list[bytes], np.ndarray]:
    usual = simulate(cards=400, days=30, seed=2).query("is_fraud == 0")
    usual = usual.iloc[random.integers(0, len(usual), len(times))]
    card, merchant = (random.choice(own, len(times)) for own in (cards, names("M", MERCHANTS)))
    numeric = usual[list(schema.numeric)].to_numpy(float)
    categorical = usual[list(schema.categorical)].to_numpy(object)
    batch = Transactions(names("T", len(times)), times, card, merchant, numeric, categorical)
    return TransactionCodec(schema).encode(batch), card


def send(run: Run, values: list[bytes], card: np.ndarray) -> None:
    producer = run.kafka.producer()
    produce_all(producer, run.kafka.names.transactions, values, map(str.encode, card))
    assert producer.flush(120) == 0


@click.command(help=__doc__)
@click.option("--home", type=click.Path(path_type=Path), required=True)
@click.option("--cards", default=1_000_000)
@click.option("--transactions", default=200_000)
def main(home: Path, cards: int, transactions: int) -> None:
    train_on_simulated(home)
    with running(home) as run:
        schema, gap_s, own = run.context.store.schema(), DAY_S / cards, names("C", cards)
        live_rows = write_state(run, schema, own, gap_s)
        done = run.committed(run.kafka.names.scorer_group, run.kafka.names.transactions)
        # A first few show that every partition is restored.
        send(run, *encoded(schema, own, np.full(1000, START_S)))
        scorer = run.start("scorer")
        run.until(lambda: done() == 1000, 1)
        backlog = encoded(schema, own, START_S + np.arange(transactions) * gap_s)
        restore_s = cpu_s(scorer)
        send(run, *backlog)
        run.until(lambda: done() == 1000 + transactions)
        figures = {
            "cards": cards,
            "live_rows": live_rows,
            "peak_mb": peak_mb(scorer),
            "start_cpu_s": restore_s,
            "a_cpu_second": transactions / (cpu_s(scorer) - restore_s),
        }
        dead = topics.places(run.kafka, run.kafka.names.dead_letters)
        assert not any(topics.offsets(run.kafka, dead).values())
    print(json.dumps({name: round(figure) for name, figure in figures.items()}))


if __name__ == "__main__":
    main()
