"""The cells that stay text (ids, cards, merchants and categories), and labels."""

import unicodedata
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from models.arrays import Texts
from models.tokens import Tokens, passes_luhn
from models.transactions import FRAUD, GENUINE, MAX_TEXT, UNKNOWN
from replay.cells import Cells, listed, matches, refuse, to_text
from replay.numbers import MISSING

FRAUD_WORDS = ("1", "true", "yes", "y", "fraud", "fraudulent", "chargeback", "wahr", "vrai")
GENUINE_WORDS = (
    *("0", "false", "no", "n", "genuine", "legit", "legitimate", "normal", "falsch", "faux"),
    *("not fraud", "not_fraud", "non-fraud", "no fraud"),
)
_ROUNDED = (
    "is an id that a spreadsheet rounded, and its digits are lost. Export the data again with "
    'this column as text, or train without it: set its part to "" in the schema.'
)
# NA, None and - are left out: each can be a category of its own, like Namibia.
_NO_CATEGORY = r"(?i:#n/a|<na>|nan|null|\\n)"


def plain_text(cells: Cells) -> Cells:
    """The text without what programs wrap around digits: `'123`, `="123"` and `123.0`."""
    texts = to_text(cells)
    if matches(texts, r"['=].*|.*[.,]0+").any():
        pattern = r"^(?:'([\d -]+)|=\"(.*)\"|(-?\d+)[.,]0{1,2})$"
        texts = pc.replace_substring_regex(texts, pattern, r"\1\2\3")
    return texts


def parse_ids(cells: Cells) -> Texts:
    texts = id_text(cells)
    refuse(pc.equal(texts, ""), "is no id, and every row needs one. Fill it in.")
    ids: Texts = texts.to_numpy(zero_copy_only=False)
    return ids


def parse_cards(cells: Cells, tokens: Tokens) -> Texts:
    texts = _without(id_text(cells), MISSING)
    # One card number in ten ends in 0. After a spreadsheet has kept 15 digits, all of them do.
    if (long := matches(texts, r"\d{16,19}")).any():
        distinct = texts.filter(long).unique()
        if len(distinct) >= 8 and matches(distinct, r"\d{15}0+").all():
            refuse(long, _ROUNDED)
    return _each_once(texts, tokens)


def parse_merchants(cells: Cells) -> Texts:
    return _each_once(_without(id_text(cells), MISSING), str)


def parse_categories(cells: Cells, tokens: Tokens) -> Texts:
    def category(text: str) -> str:
        if text.lower() in ("true", "false"):  # every program has its own case for these
            return text.lower()
        return tokens(text) if passes_luhn(text) else text

    return _each_once(_without(_short(plain_text(cells)), _NO_CATEGORY), category)


def label_words(cells: Cells) -> Cells:
    """Labels in the one spelling that they are compared in, and empty where unknown."""
    return _without(pc.utf8_lower(plain_text(cells)), MISSING)


def parse_labels(
    cells: Cells, fraud: Sequence[str] = (), genuine: Sequence[str] = ()
) -> NDArray[np.int8]:
    """FRAUD, GENUINE or UNKNOWN, by the given values or else by the usual words."""
    known = {"": UNKNOWN} | dict.fromkeys(fraud or FRAUD_WORDS, FRAUD)
    known |= dict.fromkeys(genuine if fraud else GENUINE_WORDS, GENUINE)
    encoded = to_text(cells).dictionary_encode()
    words = label_words(encoded.dictionary).to_pylist()
    labels = np.array([known.get(word, 2) for word in words], np.int8)[encoded.indices.to_numpy()]
    usual = "1 or 0, true or false, Y or N, fraud or genuine"
    expected = listed([*fraud, *genuine]) if fraud else usual
    refuse(labels == 2, f"is not a label. Write {expected}, or leave it empty where unknown.")
    return np.asarray(labels)


def id_text(cells: Cells) -> Cells:
    """The text of ids, cards or merchants, none of which may be rounded or too long."""
    texts = _short(plain_text(cells))
    refuse(matches(texts, r"\d(?:[.,]\d+)?[eE]\+\d\d|\d[.,]\d+[eE]\d\d"), _ROUNDED)
    return texts


def _short(texts: Cells) -> Cells:
    too_long = pc.greater(pc.utf8_length(texts), MAX_TEXT)
    refuse(too_long, f"is longer than {MAX_TEXT} characters. Shorten it.")
    return texts


def _without(texts: Cells, pattern: str) -> Cells:
    return pc.if_else(matches(texts, pattern), "", texts)


def _each_once(texts: Cells, change: Callable[[str], str]) -> Texts:
    """Rows that hold the same text share one string, and one call of `change`."""
    encoded = texts.dictionary_encode()
    composed = (unicodedata.normalize("NFC", text) for text in encoded.dictionary.to_pylist())
    distinct = np.array([change(text) for text in composed], object)
    changed: Texts = distinct[encoded.indices.to_numpy()]
    return changed
