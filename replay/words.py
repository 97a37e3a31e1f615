"""The cells that stay text (ids, cards, merchants and categories), and labels."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from models.arrays import Flags, Ints, Texts
from models.texts import FRAUD_WORDS, GENUINE_WORDS, category_texts, key_texts, plain_texts, rounded
from models.tokens import CARD_DIGITS, is_issued_number
from models.transactions import FRAUD, GENUINE, MAX_TEXT, UNKNOWN
from replay.cells import BadCell, Cells, listed, matches, refuse, to_text

EXPOSED = (
    "looks like a real card number, which would reach topics and the ledger. Remove it: only a "
    "card, a merchant or a category can become a token."
)
_ROUNDED = (
    "is an id that a spreadsheet rounded, and its digits are lost. Export the data again with "
    'this column as text, or train without it: set its part to "" in the schema.'
)
Spelling = Callable[[Sequence[str]], list[str]]


def plain_text(cells: Cells, spelling: Spelling = plain_texts) -> Cells:
    texts, codes = _distinct(cells)
    return pa.array(spelling(_strings(texts)), pa.string()).take(codes)


def parse_ids(cells: Cells) -> Texts:
    texts = to_text(cells)
    if pa.types.is_integer(cells.type) and not cells.null_count and _longest(texts) < CARD_DIGITS:
        short: Texts = texts.to_numpy(zero_copy_only=False)
        return short
    _refuse_long(texts, slice(None))
    ids = plain_texts(_strings(texts))
    if "" in ids:
        raise BadCell(ids.index(""), "is no id, and every row needs one. Fill it in.")
    if places := rounded(ids):
        raise BadCell(places[0], _ROUNDED)
    # One long id in ten has a card's check digit. So a number gives itself away only as one of
    # many, or among ids of another shape.
    long = np.flatnonzero(_long_matches(texts, r"\W*\d[\d .-]{11,24}\W*"))
    sample = {ids[place]: place for place in long[:200].tolist()}
    issued = [place for text, place in sample.items() if is_issued_number(text)]
    if len(issued) > 0.8 * len(sample) and (len(sample) >= 6 or 2 * len(long) < len(ids)):
        raise BadCell(issued[0], EXPOSED)
    return np.array(ids, object)


def parse_keys(cells: Cells, hide: Callable[[str], str] = str) -> Texts:
    """Cards or merchants. `hide` puts tokens in place of card numbers."""
    return _keys(*_distinct(cells), hide)


def parse_cards(cells: Cells, hide: Callable[[str], str]) -> Texts:
    # One card number in ten ends in 0. After a spreadsheet has kept 15 digits, all of them do.
    texts, codes = _distinct(cells)
    if (long := _long_matches(texts, r"\W*\d{16,19}(?:[.,]0+|\W*)")).any():
        distinct = plain_text(texts.filter(long).unique()[:1000])
        if len(distinct) >= 8 and matches(distinct, r"\d{15}0+").all():
            refuse(long[codes], _ROUNDED)
    return _keys(texts, codes, hide)


def parse_categories(cells: Cells, hide: Callable[[str], str]) -> Texts:
    texts, codes = _distinct(cells)
    _refuse_long(texts, codes)
    return _spread(category_texts(_strings(texts)), codes, hide)


def label_words(cells: Cells) -> Cells:
    """Labels in the one spelling that they are compared in, and empty where unknown."""
    return pc.utf8_lower(plain_text(cells, key_texts))


def parse_labels(
    cells: Cells, fraud: Sequence[str] = (), genuine: Sequence[str] = ()
) -> NDArray[np.int8]:
    """FRAUD, GENUINE or UNKNOWN, by the given values or else by the usual words."""
    known = {"": UNKNOWN} | dict.fromkeys(fraud or FRAUD_WORDS, FRAUD)
    known |= dict.fromkeys(genuine if fraud else GENUINE_WORDS, GENUINE)
    texts, codes = _distinct(cells)
    words = label_words(texts).to_pylist()
    labels = np.array([known.get(word, 2) for word in words], np.int8)[codes]
    usual = "1 or 0, true or false, Y or N, fraud or genuine"
    expected = listed([*fraud, *genuine]) if fraud else usual
    refuse(labels == 2, f"is not a label. Write {expected}, or leave it empty where unknown.")
    return np.asarray(labels)


def _keys(texts: Cells, codes: Ints, hide: Callable[[str], str]) -> Texts:
    _refuse_long(texts, codes)
    keys = key_texts(_strings(texts))
    if places := rounded(keys):
        refuse(np.isin(codes, places), _ROUNDED)
    return _spread(keys, codes, hide)


def _longest(texts: Cells) -> int:
    """In bytes."""
    return int(pc.max(pc.binary_length(texts)).as_py() or 0)


def _long_matches(texts: Cells, pattern: str) -> Flags:
    """For a pattern that only a text as long as a card number can match."""
    return matches(texts, pattern) if _longest(texts) >= CARD_DIGITS else np.zeros(len(texts), bool)


def _refuse_long(texts: Cells, rows: Ints | slice) -> None:
    if _longest(texts) > MAX_TEXT:
        too_long = pc.utf8_length(texts).to_numpy() > MAX_TEXT
        refuse(too_long[rows], f"is longer than {MAX_TEXT} characters. Shorten it.")


def _strings(texts: Cells) -> list[str]:
    values: list[str] = texts.to_numpy(zero_copy_only=False).tolist()
    return values


def _distinct(cells: Cells) -> tuple[Cells, Ints]:
    """Each different cell's text, and which of them each row holds."""
    hashable = pa.types.is_integer(cells.type) or pa.types.is_string(cells.type)
    encoded = (cells if hashable else to_text(cells)).dictionary_encode("encode")
    return to_text(encoded.dictionary), encoded.indices.to_numpy()


def _spread(distinct: list[str], codes: Ints, hide: Callable[[str], str]) -> Texts:
    """Rows that hold the same text share one string, and one call of `hide`."""
    if max(map(len, distinct), default=0) >= CARD_DIGITS:
        distinct = list(map(hide, distinct))
    changed: Texts = np.fromiter(distinct, object, len(distinct))[codes]
    return changed
