"""Where a table starts among a file's first rows, and what its columns are called."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

Rows = Sequence[Sequence[str]]
HEAD_ROWS = 200
_VALUE = re.compile(r"[-+$€£(]*[.,]?\d[\d.,:/ TZ+-]*(?:[eE][-+]?\d+)?\)?")


def name_key(name: str) -> str:
    """What two spellings of one column's name have in common."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def usual_width(rows: Rows) -> int:
    """The number of cells in the rows that hold most of the cells."""
    cells: Counter[int] = Counter()
    for row in rows:
        cells[len(row)] += _filled(row)
    return max(cells, key=lambda width: cells[width], default=0)


def find_header(rows: Rows) -> tuple[list[str], int]:
    """The columns' names, and the number of rows above the data.

    Columns with no name are `column_1`, `column_2` and so on, by their place.
    """
    counts = sorted(filter(None, map(_filled, rows)))
    if not counts:
        return [], len(rows)
    # A title or a note fills far fewer cells than the rows of a table do.
    usual = counts[len(counts) * 3 // 4]
    first = next(i for i, row in enumerate(rows) if 2 * _filled(row) > usual)
    while first + 2 < len(rows) and _is_above_header(rows[first], rows[first + 1], rows[first + 2]):
        first += 1
    top, below = rows[first], [row for row in rows[first + 1 :] if _filled(row)]
    width = max(len(top), usual_width(below))
    headless = 2 * _values(top) > max(map(_values, below), default=len(top))
    given = [] if headless else [" ".join(cell.split()) for cell in top]
    given += [""] * (width - len(given))
    names = [name or f"column_{place}" for place, name in enumerate(given, 1)]
    return names, first if headless else first + 1


def _is_above_header(row: Sequence[str], second: Sequence[str], third: Sequence[str]) -> bool:
    fuller = _filled(second) > _filled(row)
    return fuller and not _values(second) and _values(third) > 0


def _filled(row: Sequence[str]) -> int:
    return len(list(filter(str.strip, row)))


def _values(row: Sequence[str]) -> int:
    return sum(bool(_VALUE.fullmatch(cell.strip())) for cell in row)
