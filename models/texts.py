"""The one spelling of ids, cards, merchants and categories, in a file or in a message."""

import re
import string
import unicodedata
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

PADDING = " \t\r\n\0\xa0\u200b\u200e\u200f\u202f\u3000\ufeff"
FRAUD_WORDS = ("1", "true", "yes", "y", "fraud", "fraudulent", "chargeback", "wahr", "vrai")
GENUINE_WORDS = (
    *("0", "false", "no", "n", "genuine", "legit", "legitimate", "normal", "falsch", "faux"),
    *("not fraud", "not_fraud", "non-fraud", "no fraud"),
)
_NO_CATEGORY = ("#n/a", "<na>", "nan", "null", "\\n")
# Each of the others can be a category of its own, as NA is Namibia.
MISSING_WORDS = (*_NO_CATEGORY, "na", "n/a", "nat", "none", "-", "?", ".", "\u2013", "\u2014")

_WRAPPED = re.compile(r"'([\d -]+)|=\"(.*)\"|(-?\d+)[.,]0{1,2}", re.ASCII)
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d\d|\d[.,]\d+[eE]\d\d", re.ASCII)
_BARE = (string.ascii_letters + string.digits + "_-:/#").encode()


def _in_any_case(words: Mapping[str, str]) -> dict[str, str]:
    return {
        "".join(letters): meaning
        for word, meaning in words.items()
        for letters in product(*zip(word, word.upper(), strict=True))
    }


_KEY_WORDS = _in_any_case(dict.fromkeys(MISSING_WORDS, ""))
_CATEGORY_WORDS = _in_any_case(dict.fromkeys(_NO_CATEGORY, "") | {"true": "true", "false": "false"})


def plain_texts(values: Sequence[Any]) -> list[str]:
    """Trimmed, composed, and without what programs wrap around digits: `'123`, `123.0`."""
    try:
        texts, bare = list(values), _are_bare(values)
    except TypeError:
        texts = [value if type(value) is str else _text(value) for value in values]
        bare = _are_bare(texts)
    if bare:
        return texts
    plain = {text: _plain(text) for text in set(texts)}
    return list(map(plain.__getitem__, texts))


def key_texts(values: Sequence[Any]) -> list[str]:
    """Cards or merchants, empty where one is missing."""
    return _translated(plain_texts(values), _KEY_WORDS)


def category_texts(values: Sequence[Any]) -> list[str]:
    return _translated(plain_texts(values), _CATEGORY_WORDS)


def rounded(texts: Sequence[str]) -> list[int]:
    """The places of ids like `2.7E+15`, whose last digits a spreadsheet or a float has lost."""
    if _are_bare(texts):
        return []
    return [place for place, match in enumerate(map(_ROUNDED.fullmatch, texts)) if match]


def _are_bare(texts: Sequence[str]) -> bool:
    """Whether no text has a character that a rule looks at, which spares most batches the rules."""
    return not "".join(texts).encode().translate(None, _BARE)


def _text(value: object) -> str:
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer():
        # Past this size a float has lost digits, which its exponent then shows.
        return str(int(value)) if abs(value) < 2**53 else f"{value:e}"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _plain(text: str) -> str:
    text = text.strip(PADDING)
    if wrapped := _WRAPPED.fullmatch(text):
        text = wrapped[1] or wrapped[2] or wrapped[3] or ""
    return unicodedata.normalize("NFC", text)


def _translated(texts: list[str], words: Mapping[str, str]) -> list[str]:
    return texts if words.keys().isdisjoint(texts) else [words.get(text, text) for text in texts]
