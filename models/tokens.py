"""Card numbers become tokens: keyed hashes that tell cards apart and give no number away."""

import hmac
import os
import re
import secrets
import tempfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Self

from models.errors import UserError

KEY_FILE = "token.key"
KEY_VARIABLE = "FRAUDSTREAM_TOKEN_KEY"
TOKEN_PREFIX = "tok_"
CARD_DIGITS = 12
"""No shorter text is or holds a card number."""
_MIN_KEY_BYTES = 16
_GAP = r"[\s\-\u2010-\u2015]"
_GROUPS = r"\d{1,3}(?:[,.]\d{3}){3,6}|\d{4}(?:\.\d{4}){3}"
# A spreadsheet puts an apostrophe before digits kept as text, and a float column puts .0 after.
_CARD_NUMBER = re.compile(rf"\s*'?((?:\d{_GAP}*){{11,18}}\d|{_GROUPS})(?:\.00?)?\s*")
_LONG_DIGITS = re.compile(rf"\d(?:{_GAP}?\d){{11,}}|{_GROUPS}")
_ISSUED = re.compile(
    r"4\d{12}(?:\d{3}){0,2}"  # Visa
    r"|(?:5[1-5]|2[2-7])\d{14}"  # Mastercard, Mir
    r"|3[47]\d{13}"  # American Express
    r"|3[0689]\d{12}"  # Diners Club
    r"|(?:3[05689]|5[06-8]|6\d|8[12])\d{14,17}"  # JCB, Maestro, Discover, UnionPay, RuPay
)
# Digits that touch a letter are part of something else, such as a hash.
_INSIDE = re.compile(
    r"(?<![^\W_])(?:\d{13,19}|\d{4}(?:[ -]\d{4}){3}|\d{4}[ -]\d{6}[ -]\d{4,5})(?![^\W_])"
)


def card_digits(text: str) -> str:
    """The 12 to 19 digits that the text is, without spaces or dashes. Else it is empty."""
    if len(text) < CARD_DIGITS:
        return ""
    if not text.isdecimal():
        match = _CARD_NUMBER.fullmatch(text)
        text = "".join(filter(str.isdecimal, match[1])) if match else ""
    return text if CARD_DIGITS <= len(text) <= 19 else ""


def is_card_number(text: str) -> bool:
    """Whether the text, given as a card, may be a real card's number."""
    return bool(card_digits(text))


def passes_luhn(text: str) -> bool:
    """Whether the text is a card number with a right check digit, as 1 in 10 other ids are."""
    digits = [int(digit) for digit in reversed(card_digits(text))]
    doubled = (2 * digit - 9 * (digit > 4) for digit in digits[1::2])
    return bool(digits) and (sum(digits[::2]) + sum(doubled)) % 10 == 0


def is_issued_number(text: str) -> bool:
    """Whether the text also has the first digits and the length of a card network's numbers."""
    return bool(_ISSUED.fullmatch(card_digits(text))) and passes_luhn(text)


def holds_issued_number(text: str) -> bool:
    return len(text) > CARD_DIGITS and _holds_issued_number(text)


@lru_cache(2**16)
def _holds_issued_number(text: str) -> bool:
    return is_issued_number(text) or any(map(is_issued_number, _INSIDE.findall(text)))


def masked(text: str) -> str:
    """The text for a message or a log, without anything that may be a card number."""
    return _LONG_DIGITS.sub(lambda match: re.sub(r"\d", "#", match[0]), text)


class Tokens:
    """Call it with a card's id: a card number gives `tok_…`, and any other id itself."""

    def __init__(self, key: bytes) -> None:
        self._key = key

    def __call__(self, card: str) -> str:
        if not (digits := card_digits(card)):
            # Track data and the like hold a number among other text.
            return _INSIDE.sub(self._issued, card) if holds_issued_number(card) else card
        return TOKEN_PREFIX + hmac.digest(self._key, digits.encode(), "sha256")[:12].hex()

    def within(self, text: str) -> str:
        """A merchant or a category, with a token in place of each number that was issued."""
        if not holds_issued_number(text):
            return text
        return self(text) if is_issued_number(text) else _INSIDE.sub(self._issued, text)

    def _issued(self, found: re.Match[str]) -> str:
        return self(found[0]) if is_issued_number(found[0]) else found[0]

    @classmethod
    def of_home(cls, home: Path) -> Self:
        """With the environment's key, or else the home's, which is made on first use."""
        source, key = KEY_VARIABLE, os.environ.get(KEY_VARIABLE, "").encode()
        if not key:
            path = home / KEY_FILE
            if not path.exists():
                _make_key(path)
            source, key = str(path), path.read_bytes()
        if len(key.strip()) < _MIN_KEY_BYTES:
            raise UserError(
                f"The token key in {source} is too short to protect card numbers. "
                f"Give it at least {_MIN_KEY_BYTES} random characters."
            )
        return cls(key.strip())


def _make_key(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:  # made with mode 600
        draft.write(secrets.token_hex(32) + "\n")
        draft.flush()
        os.fsync(draft.fileno())
        # Unlike a rename, a link never replaces the key that another process just made.
        with suppress(FileExistsError):
            os.link(draft.name, path)
