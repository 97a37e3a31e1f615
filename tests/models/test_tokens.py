from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.errors import UserError
from models.tokens import KEY_FILE, KEY_VARIABLE, Tokens, is_card_number, masked, passes_luhn

TOKENS = Tokens(b"k" * 32)
CARD = "4111111111111111"


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.text("0123456789", min_size=12, max_size=19), st.sampled_from([" ", "-", "\xa0"]))
def test_a_card_number_has_one_token_however_it_is_written(digits, gap):
    grouped = gap.join(digits[start : start + 4] for start in range(0, len(digits), 4))
    token = TOKENS(digits)
    assert token.startswith("tok_")
    assert {TOKENS(text) for text in (grouped, f" {digits}.0", f"'{digits}", token)} == {token}
    assert not any(map(str.isdigit, masked(f"card {grouped}!")))


@pytest.mark.parametrize("card", ["", "C0042", "1" * 11, "1" * 20, "0.1234567890123", f"x{CARD}"])
def test_other_ids_pass_unchanged(card):
    assert not is_card_number(card)
    assert TOKENS(card) == card


def test_the_check_digit_is_luhns():
    assert [n for n in range(10) if passes_luhn(f"37828224631000{n}")] == [5]


def test_a_home_gets_one_private_key_even_when_asked_at_once(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        tokens = set(pool.map(lambda _: Tokens.of_home(tmp_path / "a")(CARD), range(8)))
    assert len(tokens) == 1
    assert Tokens.of_home(tmp_path / "b")(CARD) not in tokens
    assert [(p.name, p.stat().st_mode & 0o777) for p in (tmp_path / "a").iterdir()] == [
        (KEY_FILE, 0o600)
    ]


def test_the_environment_gives_the_key_if_it_is_long_enough(tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "k" * 32)
    assert Tokens.of_home(tmp_path)(CARD) == TOKENS(CARD)
    monkeypatch.setenv(KEY_VARIABLE, "secret")
    with pytest.raises(UserError, match="too short"):
        Tokens.of_home(tmp_path)
