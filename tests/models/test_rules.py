import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.conditions import Condition
from models.errors import UserError
from models.features import extract, feature_names
from models.plain_words import plain_words
from models.rules import RULES_FILE, Rules, read_rules, snooze
from models.schema import Schema
from models.transactions import Transactions
from models.windows import Windows
from streams.scorer.rule_book import RuleBook

SCHEMA = Schema(
    numeric=("Paid sum", "km"),
    categorical=("kind",),
    time="t",
    amount="Paid sum",
    card="pan",
    merchant="shop",
)
ROWS = [
    ("a", "m1", 10.0, 1.0, "fuel"),
    ("a", "m2", 19.99, math.nan, "online"),
    ("b", "m2", 900.0, 50.0, ""),
    ("a", "m1", math.nan, 3.0, "online"),
]


def scene(rows=ROWS):
    cells = np.array(rows, object)
    ids, times = np.arange(len(rows)).astype(str).astype(object), np.arange(len(rows)) * 10.0
    batch = Transactions(
        ids, times, cells[:, 0], cells[:, 1], cells[:, 2:4].astype(float), cells[:, 4:]
    )
    return batch, extract(batch, Windows(SCHEMA))[0].matrix


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("amount == 19.99", [1]),
        ("field('Paid sum') in [10, 19.99]", [0, 1]),
        ("10 < amount <= 900", [1, 2]),
        ("kind == 'online' and\n card_count_1d >= 3", [3]),
        ("merchant in ['m2', 'm9'] and pan != 'b'", [1]),
        ("kind not in ('fuel', 'online')", [2]),
        ("amount > 100 or km > 2", [2, 3]),
        ("not amount > 100", [0, 1]),
        ("amount != 10", [1, 2]),
        ("amount not in [10]", [1, 2]),
        ("missing(km) or missing(kind)", [1, 2]),
        ("abs(-amount) / (km - 1) > 20  # by zero", [0]),
        ("amount_vs_usual > 1.5 and new_merchant == 1", [1]),
        ("1 < 2", [0, 1, 2, 3]),
    ],
)
def test_a_condition_matches_and_a_missing_number_is_neither_true_nor_false(text, rows):
    assert np.flatnonzero(Condition(text, SCHEMA)(*scene())).tolist() == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("amuont > 1", "nearest is `amount`"),
        ("kind == online", "needs quotes"),
        ("card == 7", "a number where it needs a text"),
        ("kind > 'a'", "needs a number"),
        ("merchant in [1, 2]", "must be a text"),
        ("merchant in 'm1'", "needs a list"),
        ("amount in [km]", "no fields"),
        ("amount", "needs a test"),
        ("", "needs a test"),
        ("amount > 1 and km", "needs a test"),
        ("amount = 1", "cannot be read"),
        ("km is None", "missing"),
        ("card == '4111 1111 1111 1111'", "real card number"),
        ("card in ['a', '4111111111111111']", "real card number"),
        ("amount.__class__ == 1", "not available"),
        ("open('x') == 1", "not defined"),
        ("[x for x in card] == 1", "not available"),
        ("9 ** 9 ** 9 > 1", "cannot be used"),
        ("'a' * 1e12 == card", "needs a number"),
        pytest.param("1 + " * 3000 + "1 > 0", "too deeply", id="deep"),
    ],
)
def test_a_mistake_shows_on_load_and_nothing_but_arithmetic_runs(text, message):
    with pytest.raises(UserError, match=message) as refusal:
        Condition(text, SCHEMA)
    assert "4111" not in str(refusal.value)


FILE = b"""
[[always]]
name = "large"
when = "amount > 500"
[[never]]
name = "near"
when = "km < 5"
[[snooze]]
card = "a"
until = 25
"""
number = st.sampled_from([math.nan, 1.0, 5.0, 900.0])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.sampled_from("ab"), number, number, st.booleans()), min_size=1))
def test_always_beats_never_which_beats_a_snooze(rows):
    model = np.array([row[3] for row in rows])
    batch, features = scene([(card, "m", amount, km, "") for card, amount, km, _ in rows])
    ruling = Rules(FILE, SCHEMA).apply(batch, features, model)
    for i, (card, amount, km, alert) in enumerate(rows):
        held = "near" if km < 5 else "snooze" if card == "a" and batch.time[i] < 25 else ""
        rule = "large" if amount > 500 else held if alert else ""
        assert (ruling.rule[i], ruling.alert[i]) == (rule, rule == "large" or (alert and not held))
    assert model.tolist() == [row[3] for row in rows]


def test_a_snooze_keeps_the_files_text_and_a_cards_last_one_holds(tmp_path):
    (tmp_path / RULES_FILE).write_bytes(b"# ours" + FILE)
    snooze(tmp_path, SCHEMA, "a", 5)
    snooze(tmp_path, SCHEMA, odd := '"\n[[never]] é😀', 7)
    with pytest.raises(UserError, match="real card number"):
        snooze(tmp_path, SCHEMA, "4111111111111111", 7)
    rules, content = read_rules(tmp_path, SCHEMA)
    assert rules.snoozed_until_s == {"a": 5, odd: 7}
    assert content.startswith(b"# ours" + FILE)


@pytest.mark.parametrize("broken", [b"[[", b"\xff", b"[[alway]]", FILE + FILE, FILE + b"x = 1"])
def test_a_broken_file_leaves_the_last_sound_rules_even_across_a_restart(tmp_path, broken, caplog):
    def save(content):
        (tmp_path / RULES_FILE).write_bytes(content)
        book.refresh()
        book.refresh()

    book = RuleBook(tmp_path, SCHEMA)
    assert not book.rules
    save(FILE)
    save(broken)
    assert len(book.rules) == len(RuleBook(tmp_path, SCHEMA).rules) == 3
    assert "3 earlier rules stay in force" in caplog.text
    save(b"")
    assert not book.rules


def test_every_window_feature_has_plain_words():
    for name in set(feature_names(SCHEMA)) - {*SCHEMA.numeric, *SCHEMA.categorical}:
        assert not plain_words(SCHEMA, name, 1.0).startswith(name)
    said = {
        ("amount_vs_usual", 6.24): "amount is 6.2 times this card's usual",
        ("card_count_7d", 12.0): "this card made 12 transactions in 7 days",
        ("since_last", 1.0): "this card's last transaction was 1 second earlier",
        ("hour", 23.999): "the time of day is 23:59",
        ("km", math.nan): "km is missing",
        ("kind", "fuel"): "kind is fuel",
    }
    assert {key: plain_words(SCHEMA, *key) for key in said} == said


def test_a_rules_text_is_spelt_as_the_transactions_are():
    batch, features = scene([("a", "123", 1.0, 1.0, "true")])
    assert Condition("kind == 'True' and shop in ['123.0']", SCHEMA)(batch, features).all()


def test_a_long_chain_and_a_card_number_in_a_name_are_refused():
    with pytest.raises(UserError, match="nested too deeply"):
        Condition("+".join(["km"] * 100) + " > 0", SCHEMA)
    with pytest.raises(UserError, match="holds a card number"):
        Rules(b'[[always]]\nname = "stolen 4111111111111111"\nwhen = "km > 0"', SCHEMA)
