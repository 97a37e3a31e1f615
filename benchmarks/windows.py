"""Memory and speed of one scorer's windows and merchant risk, on random transactions.

python benchmarks/windows.py --cards 1000000
"""

import json
import resource
import sys
import time

import click
import numpy as np

from models.durations import DAY_S
from models.features import extract
from models.risk import Risk, Tally
from models.schema import Schema
from models.transactions import Transactions, text_keys
from models.windows import LATENESS_S, Windows

SCHEMA = Schema(
    numeric=("amount", "a", "b", "c", "d"),
    categorical=("category",),
    time="time",
    amount="amount",
    card="card",
    merchant="merchant",
)
PARTITIONS, BATCH, MERCHANTS, DAYS = 8, 2000, 10_000, 38
LEAST_TIMED = 200_000


def peak_mb() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


@click.command(help=__doc__)
@click.option("--cards", default=1_000_000, help="Active cards, over 8 partitions.")
@click.option("--each", default=30, help="A card's transactions in 30 days.")
@click.option("--risk/--no-risk", default=False, help="Give every transaction a verdict too.")
def main(cards: int, each: int, risk: bool) -> None:
    random = np.random.default_rng(0)
    own = max(1, cards // PARTITIONS)
    card_names, merchants = (np.arange(n).astype(str).astype(object) for n in (own, MERCHANTS))
    card_keys, merchant_keys = text_keys(card_names), text_keys(merchants)
    gap_s = 30 * DAY_S / (own * each)

    def make(first: int, count: int) -> Transactions:
        card = card_names[random.integers(0, own, count)]
        merchant = merchants[random.integers(0, MERCHANTS, count)]
        numeric = random.lognormal(3, 1, (count, len(SCHEMA.numeric)))
        times = (first + np.arange(count)) * gap_s
        return Transactions(card, times, card, merchant, numeric, merchant[:, None])

    known, tally = Risk(SCHEMA), Tally(SCHEMA)

    def judge(keys: np.ndarray, times: np.ndarray) -> None:
        known.add(tally.update(keys, times - 7 * DAY_S, times, random.random(len(keys)) < 0.01))

    _, rows = extract(make(0, BATCH), Windows(SCHEMA), known)
    before_mb, partitions = peak_mb(), [Windows(SCHEMA) for _ in range(PARTITIONS)]

    # Fill the windows as a restore would, for long enough that rows have begun to expire.
    filled = int(DAYS * DAY_S / gap_s / BATCH + 1) * BATCH
    for first in range(0, filled, BATCH):
        rows["time"] = (first + np.arange(BATCH)) * gap_s
        for windows in partitions:
            rows["card"] = card_keys[random.integers(0, own, BATCH)]
            rows["step"][:, 0] = random.lognormal(3, 1, BATCH)
            windows.log.append(rows)
            if risk and first * gap_s > DAYS * DAY_S - 3 * LATENESS_S:
                judge(merchant_keys[random.integers(0, MERCHANTS, BATCH)], rows["time"])
        known.forget(first * gap_s - LATENESS_S)

    spent_s, count = 0.0, 0
    for first in range(filled, filled + LEAST_TIMED // PARTITIONS, BATCH):
        for windows in partitions:
            batch = make(first, BATCH)
            if risk:
                judge(text_keys(batch.merchant), batch.time)
            started = time.process_time()
            extract(batch, windows, known)
            spent_s += time.process_time() - started
            count += BATCH
        known.forget(first * gap_s - LATENESS_S)
    figures = {
        "cards": own * PARTITIONS,
        "live_rows": sum(windows.log.end - windows.log.start for windows in partitions),
        "risk_records": len(known),
        "state_peak_mb": round(peak_mb() - before_mb),
        "process_peak_mb": round(peak_mb()),
        "cpu_us_each": round(spent_s / count * 1e6, 2),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
