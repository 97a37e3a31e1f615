import gzip
import zipfile
from dataclasses import fields

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.errors import UserError
from models.schema import Schema
from models.tokens import Tokens, passes_luhn
from models.transactions import FRAUD, GENUINE, UNKNOWN, Dataset
from replay import delimited, files
from replay.files import read, stream
from replay.inference import resolve_schema
from replay.row_ids import ranked

TOKENS = Tokens(b"k" * 32)
CARD, OTHER_CARD = "4111111111111111", "5555555555554444"
SCHEMA = Schema(
    numeric=("amount", "risk score"),
    categorical=("kind",),
    time="time",
    amount="amount",
    label="is_fraud",
    card="card",
    merchant="merchant",
    time_unit=None,
)
SMALL = Schema(numeric=("amount",), id="id", time="time", label="is_fraud", card="card")
FRAME = pd.DataFrame(
    {
        "time": pd.date_range("2024-03-05 09:15:30", periods=24, freq="17h"),
        "card": [CARD, "C-007", "0042"] * 8,
        "merchant": ["Café, Bar", 'The "Shop"', "M3", "M4"] * 6,
        "amount": [1234.5, 0.99, 20.0, np.nan] * 6,
        "risk score": np.arange(-12, 12) / 8 % 2 - 1,
        "kind": ["web", "shop", ""] * 8,
        "is_fraud": [0, 0, 1, 0, 1, 0] * 4,
    }
)


def csv(frame=FRAME, **options):
    return frame.to_csv(index=False, **options)


def dated(spelling):
    return csv(date_format=spelling)


def labelled(genuine, fraud):
    return csv(FRAME.assign(is_fraud=np.where(FRAME.is_fraud, fraud, genuine)))


def priced(spelling):
    return csv(FRAME.assign(amount=FRAME.amount.map(spelling, na_action="ignore")))


TEXTS = {
    "tabs": csv(sep="\t"),
    "pipes": csv(sep="|"),
    "semicolons and decimal commas": csv(sep=";", decimal=","),
    "quoted decimal commas": csv(decimal=","),
    "all quoted": csv(quoting=1),
    "windows line ends": csv(lineterminator="\r\n"),
    "mac line ends": csv(lineterminator="\r"),
    "byte-order mark": csv().encode("utf-8-sig"),
    "utf-16": csv(sep="\t").encode("utf-16"),
    "windows-1252": csv().encode("cp1252"),
    "decomposed accents": csv().replace("é", "e\u0301"),
    "header case": csv(FRAME.rename(columns=lambda n: f" {n.upper().replace(' ', '_')} ")),
    "column order": csv(FRAME.iloc[:, ::-1]),
    "title": "Card export, March\n\n" + csv(),
    "padded title": "Card export,,,,,,\n,,,,,,\n" + csv(),
    "sep line": "sep=;\n" + csv(sep=";"),
    "empty rows": csv().replace("\n", "\n\n,,,,,,\n"),
    "blank line": csv() + "   \n",
    "trailing separator": csv().replace("\n", ",\n"),
    "unsorted": csv(FRAME.sample(frac=1, random_state=0)),
    "day first": dated("%d/%m/%Y %H:%M:%S"),
    "month first": dated("%m/%d/%y %I:%M:%S %p"),
    "short year first": dated("%y-%m-%d %H:%M:%S"),
    "dots": dated("%d.%m.%Y %H:%M:%S"),
    "month name": dated("%a, %d %b %Y %H:%M:%S GMT"),
    "month name first": dated("%B %d, %Y %H:%M:%S"),
    "compact": dated("%Y%m%d%H%M%S"),
    "zone": csv(FRAME.assign(time=FRAME.time.dt.tz_localize("UTC").dt.tz_convert("EST5EDT"))),
    "serial days": csv(
        FRAME.assign(time=(FRAME.time - pd.Timestamp("1899-12-30")).dt.total_seconds() / 86400)
    ),
    "Y and N": labelled("N", "Y"),
    "true and false": labelled("FALSE", "TRUE"),
    "float labels": labelled("0.0", "1.0"),
    "currency": priced("${:,.2f}".format),
    "grouped by spaces": priced(lambda x: f"{x:,.2f} €".replace(",", "\xa0").replace(".", ",")),
    "missing as NULL": csv(na_rep="NULL"),
    "spaced card": csv().replace(CARD, "4111 1111-1111 1111"),
    "card kept as text": csv().replace(CARD, f"'{CARD}"),
    "json lines": FRAME.to_json(orient="records", lines=True, date_format="iso"),
    "json array": FRAME.to_json(orient="records", date_format="iso"),
    "gzip": gzip.compress(csv().encode()),
    "parquet": FRAME.astype({"kind": "category", "is_fraud": bool}).to_parquet(),
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "export"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def assert_same(got, expected):
    for field in fields(expected.transactions):
        np.testing.assert_array_equal(
            getattr(got.transactions, field.name), getattr(expected.transactions, field.name)
        )
    np.testing.assert_array_equal(got.label, expected.label)


def test_a_clean_file_gives_its_values(saved):
    dataset = read(saved(csv()), SCHEMA, TOKENS)
    own = dataset.transactions
    assert own.time.tolist() == [time.timestamp() for time in FRAME.time]
    assert own.card[:3].tolist() == [TOKENS(CARD), "C-007", "0042"]
    assert own.merchant.tolist() == FRAME.merchant.tolist()
    assert own.categorical[:, 0].tolist() == FRAME.kind.tolist()
    np.testing.assert_array_equal(own.numeric, FRAME[["amount", "risk score"]])
    assert dataset.label.tolist() == FRAME.is_fraud.tolist()


@pytest.mark.parametrize("form", TEXTS)
def test_a_file_saved_another_way_gives_the_clean_result(saved, form):
    clean, path = read(saved(csv()), SCHEMA, TOKENS), saved(TEXTS[form])
    assert_same(read(path, SCHEMA, TOKENS), clean)
    assert read(path, resolve_schema(path), TOKENS).transactions.id.tolist() == [
        *clean.transactions.id
    ]


def test_a_workbook_and_a_zip_give_the_clean_result(saved, tmp_path):
    clean = read(saved(csv()), SCHEMA, TOKENS)
    FRAME.to_excel(tmp_path / "a.xlsx", index=False, startrow=2, startcol=1)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data/a.csv", csv())
        archive.writestr("__MACOSX/._a.csv", "")
    for name in ("a.xlsx", "a.zip"):
        assert_same(read(tmp_path / name, SCHEMA, TOKENS), clean)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b,2,c,abc,0", "row 5, column 'amount': 'abc' is not a number"),
        ("b,2,c,inf,0", "row 5, column 'amount': 'inf' is beyond"),
        ("b,2,c,-2e18,0", "row 5, column 'amount': .* is beyond"),
        ("b,,c,1,0", "row 5, column 'time': an empty cell is no time"),
        ("b,2,c,1,maybe", "row 5, column 'is_fraud': 'maybe' is not a label"),
        (",2,c,1,0", "row 5, column 'id': an empty cell is no id"),
        ("a,2,c,1,0", "row 5, column 'id': it repeats the id of row 3"),
        ("b,2,2.7E+15,1,0", "row 5, column 'card': .* a spreadsheet rounded"),
        (f"b,2,{'c' * 257},1,0", "row 5, column 'card': .* longer than 256"),
        (f"b,2,c,1,{CARD}", "row 5, column 'is_fraud': '#{16}' is not"),
        ("b,2,c", "row 5: it has 3 cells"),
        ("b,2,c,1,5,0", "row 5: it has 6 cells"),
        ('b,2,c,1,"0', "row 5: a double quote"),
        ("Total,,,3.5,1", "holds totals, remove it"),
    ],
)
def test_a_bad_row_is_named_with_its_cause_before_any_batch(saved, row, message):
    path = saved(f"Title\nid,time,card,amount,is_fraud\na,1,c,2.5,0\n\n{row}\nz,3,c,1,1\n")
    with pytest.raises(UserError, match=message):
        stream(path, SMALL, TOKENS)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("id,time,card,amount\n", "no rows"),
        ("id,time,amount\na,1,2\n", "no column 'card'"),
        ("id,time,card,amount,amount\na,1,c,2,3\n", "both named 'amount'"),
        ("id;time;card;amount\na;1;c;1.234\n", "may have a decimal mark"),
        ("id;time;card;amount\na;1;c;1,234\n", "may have a decimal mark"),
        ('{"id": "a"}\n[1]\n', "row 2: it is not a JSON object"),
        (TEXTS["gzip"][:-30], "cut short"),
        (TEXTS["parquet"][:-30], "cut short"),
        (bytes(range(256)), "not a table"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_an_unusable_file_is_refused_for_its_cause(saved, content, message):
    with pytest.raises(UserError, match=message):
        read(saved(content), SMALL, TOKENS)


@pytest.mark.parametrize(
    "cards", [[float(CARD) * 3] * 8, [f"41111111111111{n}0" for n in range(8)]]
)
def test_card_numbers_that_lost_their_last_digits_are_refused(saved, cards):
    with pytest.raises(UserError, match="rounded"):
        read(saved(FRAME[:8].assign(card=cards).to_parquet()), SCHEMA, TOKENS)


def test_a_card_number_in_a_category_becomes_a_token(saved):
    dataset = read(saved(csv(FRAME.assign(kind=CARD))), SCHEMA, TOKENS)
    assert set(dataset.transactions.categorical[:, 0]) == {TOKENS(CARD)}


def test_a_card_number_in_a_merchant_becomes_a_token_and_other_long_ids_stay(saved):
    merchants = [OTHER_CARD, f"Refund to {OTHER_CARD}", "5555555555554443", "555555555555557"]
    dataset = read(saved(csv(FRAME.assign(merchant=merchants * 6))), SCHEMA, TOKENS)
    token = TOKENS(OTHER_CARD)
    assert dataset.transactions.merchant[:4].tolist() == [
        token,
        f"Refund to {token}",
        *merchants[2:],
    ]


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("id", [n for n in range(int(CARD) + 1, int(CARD) + 999) if passes_luhn(str(n))][:24]),
        ("id", [OTHER_CARD, *range(23)]),
        ("id", [f"a{CARD}{n}" for n in range(24)]),
        ("merchant", f"x{CARD}"),
        ("amount", [OTHER_CARD, *range(23)]),
    ],
)
def test_a_card_number_that_cannot_become_a_token_is_refused_unseen(saved, column, values):
    path = saved(csv(FRAME.assign(id=range(24)).assign(**{column: values})))
    with pytest.raises(UserError, match=f"row 2, column '{column}'.* card") as refusal:
        read(path, msgspec.structs.replace(SCHEMA, id="id"), TOKENS)
    assert "1111" not in str(refusal.value) and "5555" not in str(refusal.value)


def test_ids_as_long_as_card_numbers_pass_unchanged(saved):
    ids = [str(int(OTHER_CARD) + n) for n in range(24)]
    schema = msgspec.structs.replace(SCHEMA, id="id")
    assert read(saved(csv(FRAME.assign(id=ids))), schema, TOKENS).transactions.id.tolist() == ids


def test_absent_and_blank_labels_are_unknown(saved):
    blank = saved("id,time,card,amount,is_fraud\na,1,c,2,\nb,2,c,2,1\nc,3,c,2,0\n")
    assert read(blank, SMALL, TOKENS).label.tolist() == [UNKNOWN, FRAUD, GENUINE]
    assert read(saved("id,time,card,amount\na,1,c,2\n"), SMALL, TOKENS).label.tolist() == [UNKNOWN]


def test_a_doubtful_date_is_read_only_as_the_user_says(saved, monkeypatch):
    path = saved("id,time,card,amount\na,01/02/2024 00:00,c,2\n")
    schema = msgspec.structs.replace(SMALL, time_unit=None)
    with pytest.raises(UserError, match="day or the month first"):
        read(path, schema, TOKENS)
    american = msgspec.structs.replace(schema, date_order="mdy")
    assert read(path, american, TOKENS).transactions.time == schema.parse_time("2024-01-02")
    monkeypatch.setenv("FRAUDSTREAM_DATE_ORDER", "dmy")
    assert read(path, american, TOKENS).transactions.time == schema.parse_time("2024-02-01")


@pytest.mark.parametrize(
    "date", ["2024-02-30 10:00", "2024-01-01 25:00", "2024-01-01 10:00 CET", "7"]
)
def test_an_impossible_date_is_refused(saved, date):
    path = saved(f"id,time,card,amount\na,2024-01-01,c,2\nb,{date},c,2\n")
    with pytest.raises(UserError, match="row 3, column 'time'"):
        read(path, msgspec.structs.replace(SMALL, time_unit=None), TOKENS)


def test_dates_with_no_zone_are_in_the_schemas_zone(saved):
    dates = ["2024-03-31 02:30", "2024-07-01 12:00", "2024-07-02 12:00Z", "2024-10-27 02:30"]
    path = saved("id,time,card,amount\n" + "".join(f"{d},{d},c,2\n" for d in dates))
    schema = msgspec.structs.replace(SMALL, time_unit=None, time_zone="Europe/Paris")
    times = read(path, schema, TOKENS).transactions.time.tolist()
    assert schema.format_time(times[1]) == "2024-07-01T10:00:00Z"
    assert times[1:] == [schema.parse_time(date) for date in dates[1:]]


def test_hashed_ids_ignore_the_label_and_earlier_rows_and_tell_copies_apart(saved):
    frame = FRAME.loc[FRAME.index.repeat(2)]
    ids = read(saved(csv(frame)), SCHEMA, TOKENS).transactions.id.tolist()
    later = read(saved(csv(frame[10:].drop(columns="is_fraud"))), SCHEMA, TOKENS)
    assert len(set(ids)) == len(frame)
    assert later.transactions.id.tolist() == ids[10:]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.integers(0, 5), min_size=1), st.integers(1, 20))
def test_ranked_hashes_differ_and_depend_only_on_earlier_rows(values, cut):
    hashes = np.array(values, np.uint64)
    assert len(set(ranked(hashes))) == len(values)
    assert ranked(hashes[:cut]).tolist() == ranked(hashes)[:cut].tolist()


@pytest.mark.parametrize("kept_cells", [0, 10**6])
@pytest.mark.parametrize("order", [1, -1])
def test_a_stream_gives_the_rows_of_read_wherever_blocks_end(saved, monkeypatch, kept_cells, order):
    frame = FRAME.loc[FRAME.index.repeat(2)].assign(merchant="two\nlines")
    path = saved(csv(frame[::order]))
    whole = read(path, SCHEMA, TOKENS)
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 190)
    monkeypatch.setattr(files, "KEPT_CELLS", kept_cells)
    rows = stream(path, SCHEMA, TOKENS)
    assert (len(rows), rows.first_time, rows.last_time) == (48, *whole.transactions.time[[0, -1]])
    assert_same(Dataset.concat(list(rows)), whole)
    assert Dataset.concat(list(rows)).row.tolist() == whole.row.tolist()


def test_a_file_that_changes_under_a_stream_is_reported(saved, monkeypatch):
    monkeypatch.setattr(files, "KEPT_CELLS", 0)
    rows = stream(saved(csv()), SCHEMA, TOKENS)
    saved(csv(FRAME[:5]))
    with pytest.raises(UserError, match="changed while"):
        list(rows)
