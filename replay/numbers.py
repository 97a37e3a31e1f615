"""Numbers as people write them: decimal commas, grouped thousands, currency signs."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from models.arrays import Flags, Floats
from models.texts import MISSING_WORDS
from models.transactions import MAX_MAGNITUDE
from replay.cells import Cells, is_number, matches, refuse, to_text

MISSING = f"(?i:|{'|'.join(map(re.escape, MISSING_WORDS))})"
_CURRENCY = r"(?:\p{Sc}|USD|EUR|GBP|CHF|CAD|AUD)"
_CLEANING = (
    (r"^'|^=\"|\"$", ""),
    (r"[−–]", "-"),  # noqa: RUF001
    (rf"^([-+(]?)\p{{Zs}}*{_CURRENCY}\p{{Zs}}*|\p{{Zs}}*{_CURRENCY}(\)?)$", r"\1\2"),
    (r"^\((.*)\)$|^(.*\d)-$", r"-\1\2"),
    (r"[\p{Zs}'’](\d{3})", r"\1"),  # noqa: RUF001
    (r"^\+", ""),
    (r"^(?i:true)$", "1"),
    (r"^(?i:false)$", "0"),
    (r"\p{Zs}*%$", "e-2"),
)
_EITHER = r"-?[1-9]\d{0,2}[.,]\d{3}(?:e-2)?"
_SPELLING = {
    ".": r"-?(?:(?:\d+|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?",
    ",": r"-?(?:(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?|,\d+)(?:[eE][-+]?\d+)?",
}
_SAMPLE_ROWS = 300


def decimal_marks(columns: Mapping[int, Cells], default: str | None) -> dict[int, str | None]:
    """Each column's decimal mark, by its first values, or else by those of the other columns."""
    own = {place: _shown_mark(_cleaned(cells[:_SAMPLE_ROWS])) for place, cells in columns.items()}
    shown = set(own.values()) - {None}
    common = shown.pop() if len(shown) == 1 else default
    return {place: mark or common for place, mark in own.items()}


def look_like_numbers(cells: Cells) -> Flags:
    """True and false can be read as numbers, but by themselves they are a category."""
    texts = to_text(cells)
    return matches(_cleaned(texts), "|".join(_SPELLING.values())) & matches(texts, r"(?s:.*\pN.*)")


def parse_numbers(cells: Cells, mark: str | None) -> Floats:
    """The numbers, with NaN where one is missing. `mark` is None where the file shows none."""
    if not is_number(cells):
        cells = _from_text(to_text(cells), mark)
    numbers: Floats = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    refuse(
        np.abs(numbers) > MAX_MAGNITUDE,
        f"is beyond {MAX_MAGNITUDE:g}, the largest number allowed. Correct it, or leave it empty.",
    )
    return numbers


def plain_matrix(columns: Sequence[Cells]) -> Floats | None:
    """Columns side by side and unchecked, if their format has already made floats of them all."""
    if {cells.type for cells in columns} != {pa.float64()}:
        return None
    batch = pa.record_batch(list(columns), names=[""] * len(columns))
    numbers: Floats = batch.to_tensor(null_to_nan=True).to_numpy()
    return numbers


def _from_text(texts: Cells, mark: str | None) -> Cells:
    if mark == ".":
        with suppress(pa.ArrowInvalid):
            return texts.cast(pa.float64())
    missing = matches(texts, MISSING)
    if mark is None or not (missing | matches(texts, _SPELLING[mark])).all():
        texts = _cleaned(texts)
        mark = mark or _shown_mark(texts)
        if mark is None:
            refuse(
                matches(texts, _EITHER),
                "may have a decimal mark or a mark between thousands, and nothing in the file "
                'shows which. Set decimal = "," or "." in the schema, or save it as plain CSV.',
            )
        mark = mark or "."
        refuse(
            ~(missing | matches(texts, _SPELLING[mark])),
            f"is not a number like 1234{mark}5. Correct it, or leave it empty.",
        )
    texts = pc.replace_substring(texts, "," if mark == "." else ".", "")
    return pc.if_else(missing, None, pc.replace_substring(texts, ",", ".")).cast(pa.float64())


def _cleaned(cells: Cells) -> Cells:
    texts = to_text(cells)
    if not matches(texts, r"(?:-?[\d.,]+(?:[eE][-+]?\d+)?)?").all():
        texts = pc.utf8_normalize(texts, "NFKC")
        for pattern, replacement in _CLEANING:
            texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def _shown_mark(texts: Cells) -> str | None:
    point, comma = matches(texts, _SPELLING["."]), matches(texts, _SPELLING[","])
    points, commas = (point & ~comma).sum(), (comma & ~point).sum()
    return None if points == commas == 0 else "." if points >= commas else ","
