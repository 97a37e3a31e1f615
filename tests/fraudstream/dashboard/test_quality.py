"""The dashboard's figures, from a ledger on disk."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from fraudstream.dashboard.quality import latest_verdicts, quality
from fraudstream.ledger_queries import LedgerQueries
from models.manifest import DataRange
from models.schema import Schema
from models.transactions import FRAUD, UNKNOWN
from training.entries import Entries, Verdicts
from training.label_join import LabelJoin
from training.ledger import Ledger
from training.policy import Policy

SCHEMA = Schema(numeric=("amount",), time="t", amount="amount", card="card")
MODEL = SimpleNamespace(name="v1", schema=SCHEMA, label_delay_s=100, data=DataRange(-50, -1, 9, 1))


def store(home, rows, verdicts):
    """A row is an id, a time, an amount and an alert. A verdict is an id, fraud and a time."""
    ledger = Ledger(home, "p", SCHEMA)
    for part in np.array_split(np.array(rows, object), 3):
        ids, time, amount, alert = part.T
        count, card = len(part), np.full(len(part), "c'1", object)
        facts = ids, time.astype(float), card, card, amount.astype(float)
        scored = np.zeros((count, 1), np.float32), np.zeros(count), alert.astype(bool)
        rest = np.full(count, "v1", object), np.full(count, UNKNOWN, np.int8)
        ledger.append_entries(Entries(*facts, *scored, *rest))
    ids, fraud, time = np.array(verdicts, object).T
    ledger.append_tables([], [Verdicts(ids, fraud.astype(bool), time.astype(float)).table()])
    return ledger


def judged(home, clock_s):
    queries = LedgerQueries(home, "p")
    ids = queries.telling_ids()
    tables = queries.entries(ids), queries.verdicts(ids)
    return quality(*tables, clock_s, MODEL, lambda _: MODEL, Policy())


def test_only_mature_transactions_count_and_each_once(tmp_path):
    home = tmp_path / "a home's [name]=1"
    rows = [
        ("trained on", -5, 1000, True),
        ("caught", 0, 50, True),
        ("missed", 1, 30, False),
        ("unlabelled", 2, 7, True),
        ("corrected", 3, 9, True),
        ("told later", 4, 11, False),
        ("missed", 5, 30, True),
        ("young", 450, 500, True),
        ("genuine", 451, 1, False),
    ]
    frauds = [(id, True, 90) for id in ("trained on", "caught", "missed", "corrected")]
    later = [("corrected", False, 95), ("young", True, 460), ("told later", True, 501)]
    store(home, rows, later + frauds)
    found = judged(home, 500)
    assert (found["caught"], found["alerts"], found["frauds"]) == (1, 3, 2)
    assert (found["money_caught"], found["money_missed"]) == (50, 30)
    assert found["left_out_as_trained_on"] == 1
    assert judged(home, 89) is None

    queries = LedgerQueries(home, "p")
    known = latest_verdicts(queries.verdicts(queries.telling_ids()), 500)
    assert (known["corrected"], known["young"], "told later" in known) == (False, True, False)
    assert queries.coverage() == (8, 6)
    assert [row["time"] for row in queries.card("c'1", 2, 1000)] == [4, 3, 2, 1, 0, -5]


@pytest.mark.parametrize("seed", range(3))
def test_reading_only_the_telling_rows_gives_what_the_whole_join_gives(tmp_path, seed):
    random = np.random.default_rng(seed)
    ids, times = random.integers(0, 2500, 3000).astype(str).tolist(), np.arange(3000) * 10.0
    rows = list(zip(ids, times, random.random(3000), random.random(3000) < 0.05, strict=True))
    told = random.integers(0, 3000, 2000)
    verdicts = [(ids[i], random.random() < 0.1, times[i] + random.normal(900, 900)) for i in told]
    ledger = store(tmp_path, rows, verdicts)

    join, entries = LabelJoin(Entries.none(1), 100, Policy()), ledger.entries()
    entries = entries[join.add(entries)]
    join.hear(*ledger.all_verdicts())
    join.advance(math.nextafter(25_000, math.inf))
    mature = entries[entries.time + join.maturity_s <= 25_000]
    fraud = join.labels(mature) == FRAUD
    found = judged(tmp_path, 25_000)
    assert found["maturity_s"] == join.maturity_s > 100
    assert found["precision"] == pytest.approx(fraud[mature.alert].mean())
    assert found["recall"] == pytest.approx(mature.alert[fraud].mean())
    assert sum(found["series"]["money_missed"]) == pytest.approx(
        mature.amount[fraud & ~mature.alert].sum()
    )
