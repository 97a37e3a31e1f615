import logging
import uuid
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from models.errors import UserError
from models.tokens import Tokens, passes_luhn
from models.transactions import FRAUD
from replay.files import read
from replay.inference import SchemaUnclear, resolve_schema
from replay.simulator import simulate

TOKENS = Tokens(b"k" * 32)
FRAME = simulate(60, 10, seed=0)
FRAUDS = np.random.default_rng(0).random(len(FRAME)) < 0.1
FRAME["is_fraud"] = FRAUDS.astype(int)
NUMBERS = [n for n in map(str, range(4111111111110000, 4111111111130000)) if passes_luhn(n)]
NUMBERS = NUMBERS[: len(FRAME)]


@pytest.fixture
def resolve(tmp_path):
    def run(frame, toml=None):
        frame.to_csv(tmp_path / "data.csv", index=False)
        if toml is not None:
            (tmp_path / "schema.toml").write_text(toml)
        return resolve_schema(tmp_path / "data.csv", toml and tmp_path / "schema.toml")

    run.rows = lambda schema: read(tmp_path / "data.csv", schema, TOKENS)
    return run


def test_plain_names_need_no_schema_file(resolve):
    schema = resolve(FRAME)
    parts = (schema.id, schema.time, schema.amount, schema.label, schema.card, schema.merchant)
    assert parts == ("id", "time", "amount", "is_fraud", "card", "merchant")
    assert (len(schema.numeric), schema.categorical, schema.time_unit) == (5, ("category",), None)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("scenario", FRAUDS * (1 + np.arange(len(FRAME)) % 3), "gives the label away"),
        ("status", np.where(FRAUDS, "disputed", "settled"), "gives the label away"),
        ("loss", np.where(FRAUDS, FRAME.amount, np.nan), "gives the label away"),
        ("refund", FRAUDS * FRAME.amount, "gives the label away"),
        ("Last Name", np.resize(["Ito", "Diaz", "Novak"], len(FRAME)), "personal data"),
        ("billing_address", np.resize(["1 High St", "2 Low Rd"], len(FRAME)), "personal data"),
        ("contact", np.resize(["a@example.com", "b@example.com"], len(FRAME)), "personal data"),
        ("funding", NUMBERS, "card numbers"),
        ("seq", np.arange(len(FRAME)), "a count of rows or time"),
        ("settled", FRAME.time, "another date or time"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_column_unfit_to_learn_from_is_left_out_and_named(resolve, caplog, name, values, reason):
    caplog.set_level(logging.INFO)
    schema = resolve(FRAME.assign(**{name: values}))
    assert name not in (*schema.numeric, *schema.categorical)
    assert f"Left out {name!r} ({reason})" in caplog.text


def test_a_strong_signal_that_overlaps_is_kept(resolve):
    signal = np.random.default_rng(1).normal(4 * FRAUDS)
    assert "signal" in resolve(FRAME.assign(signal=signal)).numeric


def test_a_leak_that_the_schema_lists_is_used_with_a_warning(resolve, caplog):
    assert "copy" in resolve(FRAME.assign(copy=FRAUDS * 1), 'numeric = ["COPY"]').numeric
    assert "gives the label away" in caplog.text


@pytest.mark.parametrize(
    ("frame", "key", "answer"),
    [
        (FRAME.rename(columns={"is_fraud": "outcome"}), "label", '"outcome"'),
        (FRAME.assign(card_id=FRAME.card), "card", '"card_id"'),
        (FRAME.drop(columns="card").assign(funding=NUMBERS), "card", '"funding"'),
        (FRAME.assign(card="2.7E+15"), "card", '""'),
        (FRAME.assign(is_fraud=FRAUDS + 1), "fraud_values", "[2]"),
        (FRAME.assign(time=FRAME.time.dt.strftime("%d/%m/%Y %H:%M")), "date_order", '"dmy"'),
        (FRAME.drop(columns="time").assign(step=FRAME.index // 9), "time_unit", '"h"'),
        (FRAME.assign(is_fraud=np.sort(FRAUDS) * 1), "time", '""'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_doubt_is_refused_with_a_draft_that_works_once_answered(resolve, frame, key, answer):
    with pytest.raises(SchemaUnclear, match=f"{key}: ") as unclear:
        resolve(frame)
    with pytest.raises(SchemaUnclear, match=f"{key}: "):
        resolve(frame, unclear.value.draft)
    schema = resolve(frame, f"{unclear.value.draft}{key} = {answer}")
    assert (resolve.rows(schema).label == FRAUD).sum() == FRAUDS.sum()


@pytest.mark.parametrize(
    "frame",
    [
        FRAME.assign(id=NUMBERS),
        FRAME.assign(merchant=NUMBERS),
        FRAME.assign(card=NUMBERS, id=[f"{number}-1" for number in NUMBERS]),
    ],
)
def test_card_numbers_in_a_part_that_is_not_hashed_are_refused(resolve, frame):
    with pytest.raises(UserError, match="holds card numbers"):
        resolve(frame)


def test_long_ids_that_are_no_card_numbers_pass_unchanged(resolve):
    frame = FRAME.assign(id=FRAME.id + 10**15)
    assert resolve.rows(resolve(frame)).transactions.id.tolist() == frame.id.astype(str).tolist()


def test_a_date_and_a_time_of_day_in_two_columns_are_joined(resolve):
    schema = resolve(FRAME.assign(date=FRAME.time.dt.date, time=FRAME.time.dt.time))
    assert resolve.rows(schema).transactions.time.tolist() == [t.timestamp() for t in FRAME.time]


def test_rows_with_no_time_that_stand_grouped_by_label_are_shuffled(resolve):
    frame = FRAME.drop(columns="time")
    assert not resolve(frame).shuffle
    dataset = resolve.rows(resolve(frame.sort_values("is_fraud")))
    assert 0.05 < dataset.label[: len(frame) // 2].mean() < 0.15
    assert dataset.transactions.time.tolist() == sorted(dataset.row)


def test_one_slip_in_a_numeric_column_is_reported_and_not_made_a_category(resolve):
    frame = FRAME.astype({"device_risk": object})
    frame.loc[700, "device_risk"] = "high"
    with pytest.raises(UserError, match="row 702, column 'device_risk'"):
        resolve(frame)


def test_a_draft_written_before_the_label_is_known_lets_no_leak_in(resolve):
    frame = FRAME.rename(columns={"is_fraud": "outcome"}).assign(scenario=FRAUDS * 2)
    with pytest.raises(SchemaUnclear) as unclear:
        resolve(frame)
    assert "scenario" not in resolve(frame, unclear.value.draft + 'label = "outcome"').numeric


def test_customers_names_are_neither_the_card_nor_a_category(resolve):
    names = np.resize(["Ana Diaz", "Ken Ito"], len(FRAME))
    schema = resolve(FRAME.drop(columns="card").assign(customer=names))
    assert (schema.card, schema.categorical) == (None, ("category",))


def test_parquet_of_any_column_types_is_read(tmp_path):
    rows = range(len(FRAME))
    table = pa.Table.from_pandas(FRAME.drop(columns=["id", "amount"]))
    ids = [uuid.UUID(int=row + 255) for row in rows]
    columns = {
        "id": pa.array([own.bytes for own in ids], pa.uuid()),
        "amount": pa.array([Decimal(row % 7) / 4 for row in rows], pa.decimal128(9, 2)),
        "raw": pa.array([bytes([255, row % 3]) for row in rows]),
        "device": pa.array([{"os": row % 2} for row in rows]),
        "wait": pa.array([row % 5 for row in rows], pa.duration("s")),
        "half": pa.array(np.arange(len(rows), dtype=np.float16) % 9),
        "view": pa.array(["ab"[row % 2] for row in rows], pa.string_view()),
        "nothing": pa.nulls(len(rows)),
    }
    for name, cells in columns.items():
        table = table.append_column(name, cells)
    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    schema = resolve_schema(tmp_path / "a.parquet")
    own = read(tmp_path / "a.parquet", schema, TOKENS).transactions
    assert own.id.tolist() == list(map(str, ids))
    assert own.amount(schema)[:3].tolist() == [0, 0.25, 0.5]


def test_spans_come_from_the_schema_file(resolve):
    assert resolve(FRAME, 'spans = ["7d", "1h"]').spans_s == (3600, 7 * 86400)


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("label = is_fraud", "is not TOML"),
        ('lable = "is_fraud"', "unknown field `lable`"),
        ('label = "absent"', "no column 'absent'"),
        ('label = "is_fraud"\nnumeric = ["is_fraud"]', "twice"),
        ('time_zone = "Mars"', "no time zone"),
        ("spans = []", "longer than 0"),
        ('card = "id"', "Rename that column"),
    ],
)
def test_a_faulty_schema_file_is_refused(resolve, toml, message):
    with pytest.raises(UserError, match=message):
        resolve(FRAME, toml)


@pytest.mark.parametrize(
    ("file", "toml", "rows", "frauds", "features"),
    [
        ("creditcard.csv.gz", "", 284807, 492, 29),
        ("handbook.parquet", "", 1754155, 14681, 1),
        ("abstract.csv", "", 3075, 448, 9),
        ("creditcard_2023_sample.csv", "", 2362, 304, 29),
        ("australian.dat", 'label = "column_15"', 690, 307, 14),
        ("german.data", 'label = "column_21"\nfraud_values = [2]', 1000, 300, 20),
        ("sparkov_sample.csv", 'card = ""\ntime = ""', 2001, 1000, 7),
    ],
)
def test_public_data_sets_are_read_whole(shared_data, tmp_path, file, toml, rows, frauds, features):
    (tmp_path / "schema.toml").write_text(toml)
    schema = resolve_schema(shared_data / file, tmp_path / "schema.toml")
    dataset = read(shared_data / file, schema, TOKENS)
    assert (len(dataset), (dataset.label == FRAUD).sum()) == (rows, frauds)
    assert len(schema.numeric) + len(schema.categorical) == features
