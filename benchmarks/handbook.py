"""Quality on the simulated data of Le Borgne et al., by the protocol of their book.

Reproducible Machine Learning for Credit Card Fraud Detection: Practical Handbook (2022).
A fold has a training week, a week's wait for labels, and a test week. Tune only with --validation.

python benchmarks/handbook.py handbook.parquet [--validation] [--week-only]
"""

import json
from pathlib import Path

import click
import numpy as np
import pandas as pd

from models.arrays import Flags, Floats, Ints
from models.durations import DAY_S
from models.schema import Schema
from models.transactions import Dataset, Transactions
from training.examples import prepare
from training.fit import fit
from training.metrics import average_precision
from training.recipe import load_recipe

SCHEMA = Schema(
    numeric=("TX_AMOUNT",),
    id="TRANSACTION_ID",
    time="TX_DATETIME",
    amount="TX_AMOUNT",
    label="TX_FRAUD",
    card="CUSTOMER_ID",
    merchant="TERMINAL_ID",
    time_unit=None,
)
TEST_WEEKS = ("2018-07-25", "2018-08-01", "2018-08-08", "2018-08-15")
VALIDATION_WEEKS = ("2018-06-20", "2018-06-27", "2018-07-04", "2018-07-11")
WEEK = 7
CARDS_A_DAY = 100


def load(frame: pd.DataFrame) -> Dataset:
    names = (SCHEMA.id, SCHEMA.card, SCHEMA.merchant)
    ids, card, merchant = (frame[name].astype(str).to_numpy(object) for name in names)
    time = frame[SCHEMA.time].to_numpy("datetime64[s]").astype(np.float64)
    numeric = frame[list(SCHEMA.numeric)].to_numpy(np.float64)
    transactions = Transactions(ids, time, card, merchant, numeric, ids[:, None][:, :0])
    return Dataset(transactions, frame[SCHEMA.label].to_numpy(np.int8), np.arange(len(frame)))


def tested_rows(day: Ints, card: Ints, fraud: Flags) -> Ints:
    """The test week, without cards known to be compromised. The training week starts on day 0."""
    rows = []
    for d in range(WEEK):
        today = np.flatnonzero(day == 2 * WEEK + d)
        known = card[fraud & (day >= 0) & (day < WEEK + d)]
        rows.append(today[~np.isin(card[today], known)])
    return np.concatenate(rows)


def card_precision(day: Ints, card: Ints, fraud: Flags, score: Floats) -> float:
    """The mean share of compromised cards among a day's most suspect. A card is caught once."""
    frame = pd.DataFrame({"card": card, "fraud": fraud, "score": score})
    caught: set[int] = set()
    shares = []
    for _, today in frame.groupby(day):
        cards = today[~today.card.isin(caught)].groupby("card").max()
        top = cards.nlargest(CARDS_A_DAY, "score")
        shares.append(top.fraud.mean())
        caught.update(top.index[top.fraud])
    return float(np.mean(shares))


@click.command(help=__doc__)
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--validation", is_flag=True, help="Use the validation folds, not the test folds.")
@click.option("--week-only", is_flag=True, help="Train on the book's 7 days, not on all before.")
@click.option("--recipe", default="default")
@click.option("--seed", default=0)
def main(file: Path, validation: bool, week_only: bool, recipe: str, seed: int) -> None:
    frame = pd.read_parquet(file)
    examples = prepare(SCHEMA, load(frame), label_delay_s=WEEK * DAY_S)
    card, fraud = frame[SCHEMA.card].to_numpy(), examples.fraud
    figures = []
    for week in VALIDATION_WEEKS if validation else TEST_WEEKS:
        day = (examples.time // DAY_S).astype(np.int64) - np.datetime64(week).astype(np.int64)
        trained = (day < WEEK) & (day >= 0) if week_only else day < WEEK
        tested = tested_rows(day, card, fraud)
        model = fit(load_recipe(recipe), examples[trained], seed=seed).model
        scores = model.score(examples.features[tested])
        split = {
            "week": week,
            "trained": int(trained.sum()),
            "trained_frauds": int(fraud[trained].sum()),
            "tested": len(tested),
            "tested_frauds": int(fraud[tested].sum()),
        }
        for channel in ("static", "sequence", "fused"):
            score = getattr(scores, channel)
            figure = {
                "channel": channel,
                "average_precision": average_precision(fraud[tested], score),
                "card_precision": card_precision(day[tested], card[tested], fraud[tested], score),
            }
            figures.append(figure)
            print(json.dumps(split | figure), flush=True)
    for channel, means in pd.DataFrame(figures).groupby("channel", sort=False).mean().iterrows():
        print(json.dumps({"week": "mean", "channel": channel, **means.round(4)}))


if __name__ == "__main__":
    main()
