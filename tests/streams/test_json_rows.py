import json

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from models.schema import Schema
from models.transactions import Transactions
from streams.json_rows import transaction_rows
from streams.label_codec import encode_labels
from training.entries import Verdicts

TEXT = st.text(st.sampled_from('a7 ,"\\\n\0{}é\u2028😀'), max_size=5)
NUMBER = st.floats(-1e18, 1e18) | st.just(np.nan)
TIME = st.floats(-1e10, 1e10) | st.integers(-(10**10), 10**10).map(float)
ROWS = st.lists(st.tuples(TEXT.filter(bool), TIME, TEXT, NUMBER, NUMBER, TEXT), max_size=6)
UNITS = st.sampled_from([None, "ms", "s", "d"])
seeded = settings(max_examples=150, deadline=None, derandomize=True, database=None)


@seeded
@given(ROWS, UNITS, st.integers(0, 2))
def test_a_transaction_holds_its_rows_values_with_null_for_what_is_missing(rows, unit, width):
    numeric = ('a, "b"', "é")[:width]
    schema = Schema(numeric=numeric, categorical=("kind",), card="card", time="at", time_unit=unit)
    cells = np.array(rows, object).reshape(-1, 6)
    ids, time, card = cells[:, 0], cells[:, 1].astype(float), cells[:, 2]
    batch = Transactions(ids, time, card, card, cells[:, 3 : 3 + width].astype(float), cells[:, 5:])
    expected = [
        {"id": row[0], "card": row[2] or None, "kind": row[5] or None, "at": at}
        | {name: None if np.isnan(x) else x for name, x in zip(numeric, row[3:], strict=False)}
        for row, at in zip(rows, schema.format_times(time), strict=True)
    ]
    assert list(map(json.loads, transaction_rows(schema, batch))) == expected


@seeded
@given(st.lists(st.tuples(TEXT.filter(bool), st.booleans(), TIME), max_size=6), UNITS)
def test_a_label_holds_its_verdict(rows, unit):
    schema, cells = Schema(numeric=(), time="at", time_unit=unit), np.array(rows, object)
    ids, fraud, time = cells.reshape(-1, 3).T
    verdicts = Verdicts(ids, fraud.astype(bool), time.astype(float))
    expected = [
        {"id": row[0], "is_fraud": row[1], "time": at}
        for row, at in zip(rows, schema.format_times(verdicts.time), strict=True)
    ]
    assert list(map(json.loads, encode_labels(schema, verdicts))) == expected
