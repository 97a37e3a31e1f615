from types import SimpleNamespace

import numpy as np

from models.schema import Schema
from tests.ledger_rows import entries, verdicts
from training import settled
from training.policy import Policy

CHAMPION = SimpleNamespace(
    schema=Schema(numeric=("a",)), label_delay_s=500.0, data=SimpleNamespace(last_s=-1.0)
)
PARTS = [entries(range(at, at + 100), np.arange(at, at + 100)) for at in range(0, 1000, 100)]


def times(**policy):
    history, told = entries([], []), [verdicts((900, True, 950))]
    found = settled.settled_examples(
        CHAMPION, history, lambda: PARTS, told, 1000.5, Policy(**policy)
    )
    return found.time.min(), found.time.max(), len(found)


def test_a_labelled_fraud_waits_until_the_genuine_rows_around_it_are_mature():
    assert times() == (0, 500, 501)


def test_the_row_limit_counts_mature_rows_only(monkeypatch):
    monkeypatch.setattr(settled, "MAX_STREAM_ROWS", 200)
    assert times() == (300, 500, 201)


def test_rows_past_the_retention_are_left_out_as_their_verdicts_may_be_gone():
    assert times(retention="800s")[0] == 201
