"""Card numbers become tokens: keyed hashes that tell cards apart and give no number away."""

import hmac
import os
import re
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Self

from models.errors import UserError

KEY_FILE = "token.key"
KEY_VARIABLE = "FRAUDSTREAM_TOKEN_KEY"
_MIN_KEY_BYTES = 16
_GAP = r"[\s\-\u2010-\u2015]"
_GROUPS = r"\d{1,3}(?:[,.]\d{3}){3,6}|\d{4}(?:\.\d{4}){3}"
# A spreadsheet puts an apostrophe before digits kept as text, and a float column puts .0 after.
_CARD_NUMBER = re.compile(rf"\s*'?((?:\d{_GAP}*){{11,18}}\d|{_GROUPS})(?:\.00?)?\s*")
_LONG_DIGITS = re.compile(rf"\d(?:{_GAP}?\d){{11,}}|{_GROUPS}")


def is_card_number(text: str) -> bool:
    """Whether the text is 12 to 19 digits, with or without spaces or dashes between them."""
    return len(text) >= 12 and 12 <= len(_digits(text)) <= 19


def passes_luhn(text: str) -> bool:
    """Whether the text is a card number with a right check digit, as 1 in 10 other ids are."""
    if not is_card_number(text):
        return False
    digits = [int(digit) for digit in reversed(_digits(text))]
    doubled = (2 * digit - 9 * (digit > 4) for digit in digits[1::2])
    return (sum(digits[::2]) + sum(doubled)) % 10 == 0


def masked(text: str) -> str:
    """The text for a message or a log, without anything that may be a card number."""
    return _LONG_DIGITS.sub(lambda match: re.sub(r"\d", "#", match[0]), text)


def _digits(text: str) -> str:
    if text.isdecimal():
        return text
    match = _CARD_NUMBER.fullmatch(text)
    return "".join(filter(str.isdecimal, match[1])) if match else ""


class Tokens:
    """Call it with a card's id: a card number gives `tok_…`, and any other id itself."""

    def __init__(self, key: bytes) -> None:
        self._key = key

    def __call__(self, card: str) -> str:
        if not is_card_number(card):
            return card
        return "tok_" + hmac.digest(self._key, _digits(card).encode(), "sha256")[:12].hex()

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
