import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from models.schema import Schema
from models.tokens import Tokens
from replay.files import read
from streams.label_codec import decode_labels
from streams.transaction_codec import TransactionCodec

SCHEMA = Schema(
    numeric=("amount",), categorical=("kind",), id="id", time="time", card="card", merchant="shop"
)
GOOD = {"id": "a", "time": 1, "card": "c", "shop": "m", "amount": 1, "kind": "web"}
SPELLINGS = [5, 5.0, "5.0", " 5 ", "'5", 1.5, True, "TRUE", "Cafe\u0301", "NULL", "NA", None, "-"]


def decode(*messages):
    return TransactionCodec(SCHEMA).decode([json.dumps(m).encode() for m in messages], 2e9)


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.sampled_from(SPELLINGS) | st.text("a5.0 e\u0301\xa0", max_size=5), min_size=1))
@example(SPELLINGS)
def test_a_message_has_the_texts_of_the_same_row_in_a_file(tmp_path_factory, values):
    keys = ["k" if value is True else value for value in values]
    messages = [
        GOOD | {"id": [float(n), f" {n}"][n % 2], "card": key, "shop": key, "kind": value}
        for n, (key, value) in enumerate(zip(keys, values, strict=True))
    ]
    path = tmp_path_factory.mktemp("rows") / "rows.jsonl"
    path.write_text("\n".join(map(json.dumps, messages)))
    filed, (sent, _, faults) = read(path, SCHEMA, Tokens(b"k")).transactions, decode(*messages)
    assert not faults
    for column in ("id", "card", "merchant", "categorical"):
        assert getattr(sent, column).tolist() == getattr(filed, column).tolist()


def test_each_value_has_one_spelling():
    batch, _, _ = decode(*(GOOD | {"kind": value} for value in SPELLINGS))
    spelled = ["5"] * 5 + ["1.5", "true", "true", "Caf\xe9", "", "NA", "", "-"]
    assert batch.categorical[:, 0].tolist() == spelled


def test_a_labels_id_is_spelled_like_its_transactions():
    values = [b'{"id": 5.0, "is_fraud": 1}', b'{"id": " 5", "is_fraud": 0}']
    assert decode_labels(SCHEMA, values, 0, 0)[0].id.tolist() == ["5", "5"]


@pytest.mark.parametrize(
    ("field", "value", "cause"),
    [
        ("card", 4111111111111111.0, "card number"),
        ("card", "2.7E+15", "rounded"),
        ("card", 4.1e18, "rounded"),
        ("shop", "4111 1111 1111 1111", "card number"),
        ("kind", "to 4111111111111111", "card number"),
        ("amount", 4111111111111111, "card number"),
        ("id", " ", "empty"),
        *((field, 10**300, "over 256") for field in ("id", "card", "shop", "kind")),
    ],
)
def test_a_value_that_exposes_or_confuses_cards_is_refused(field, value, cause):
    _, places, faults = decode(GOOD | {field: value}, GOOD | {"shop": "4111111111111112"})
    assert places.tolist() == [1]
    assert f"`{field}`" in faults[0] and cause in faults[0] and "1111" not in faults[0]
