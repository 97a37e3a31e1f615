"""Dates as people write them, as seconds since 1970."""

from collections.abc import Callable, Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from models.arrays import Flags, Floats, Ints
from models.durations import DAY_S
from models.epochs import epoch_micros
from models.schema import DateOrder
from replay.cells import Cells, matches, refuse, to_flags, to_text
from replay.numbers import decimal_marks, look_like_numbers, parse_numbers

ORDER_VARIABLE = "FRAUDSTREAM_DATE_ORDER"
CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?i:\s*[ap]\.?m\.?)?"
_SERIAL_DAYS = (32874, 73051)
"""The years 1990 to 2099, as a spreadsheet counts days."""
_SERIAL_1970 = 25569
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*"
_DATE = (
    r"^'?(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<a>\d{{4}}|\d\d?|{_MONTH})(?:st|nd|rd|th)?[-/. ] ?"
    rf"(?P<b>\d\d?|{_MONTH})(?:st|nd|rd|th)?[-/., ] ?(?P<c>\d{{4}}|\d\d?)"
    r"(?:(?:[t_:]|,? +(?:at )?)(?P<hour>\d\d?)[:.](?P<minute>\d\d)"
    r"(?:[:.](?P<second>\d\d(?:[.,]\d+)?))? ?(?:(?P<half>[ap])\.?m\.?)?)?"
    r" ?(?P<utc>z|utc|gmt)?(?: ?(?P<sign>[-+])(?P<east_h>\d\d?):?(?P<east_m>\d\d)?)?$"
)
_THREE_NUMBERS = r"^\D{0,11}(?P<a>\d\d?)(?P<gap>[-/. ]) ?(?P<b>\d\d?)[-/. ] ?(?P<c>\d+)"
_COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)"
_UNPACKING = (
    (rf"{_COMPACT}[t ]?([0-2]\d)([0-5]\d)([0-5]\d)(z|[-+]\d+)?$", r"\1-\2-\3 \4:\5:\6\7"),
    (rf"{_COMPACT}($| )", r"\1-\2-\3\4"),
    (r"\p{Zs}+", " "),
)
_NOT_A_DATE = "is not a date. Write it like 2024-03-01 14:30:00, with any zone like +01:00."


def look_like_dates(cells: Cells) -> Flags:
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return to_flags(cells.is_valid())
    return to_flags(_fields(to_text(cells)).is_valid())


def shown_order(column: Iterable[Cells]) -> DateOrder | None:
    """The order of day, month and year in a column, where its dates allow only one."""
    dotted = False
    for cells in column:
        parts = pc.extract_regex(to_text(cells), _THREE_NUMBERS).drop_null()
        a, b, c = (_whole(parts, name) for name in "abc")
        dotted |= bool(matches(parts.field("gap"), r"\.").any())
        if not (telling := (a > 12) != (b > 12)).any():
            continue
        if b[telling.argmax()] > 12:
            return "mdy"
        # 24-01-15 starts with its day or with its year. Days change more often than years.
        more_days = 1 if c.max() > 31 else len(np.unique(a)) - len(np.unique(c))
        if more_days or not matches(parts.field("gap"), "-").any():
            return "ymd" if more_days < 0 else "dmy"
    return "dmy" if dotted else None  # nobody writes the month first with dots


def parse_dates(cells: Cells, zone: str, order: Callable[[], str | None]) -> Floats:
    """The dates in seconds. `order` is asked only where a date does not start with its year."""
    if pa.types.is_timestamp(cells.type):
        refuse(cells.is_null(), _NOT_A_DATE)
        micros = cells.cast(pa.timestamp("us", cells.type.tz), safe=False).cast(pa.int64())
        return _seconds(micros.to_numpy(), np.full(len(cells), cells.type.tz is None), zone)
    texts = to_text(cells)
    for own_zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            texts[:1].cast(pa.timestamp("ns", own_zone))  # a cast that fails is slow
            return parse_dates(texts.cast(pa.timestamp("ns", own_zone)), zone, order)
    fields = _fields(texts)
    if fields.null_count == len(texts) and look_like_numbers(texts[:1]).all():
        return _from_counts(parse_numbers(texts, decimal_marks({0: texts}, ".")[0]), zone)
    refuse(fields.is_null(), _NOT_A_DATE)
    hour, minute = _whole(fields, "hour"), _whole(fields, "minute")
    second = np.nan_to_num(
        parse_numbers(pc.replace_substring(fields.field("second"), ",", "."), ".")
    )
    halves, after_noon = (matches(fields.field("half"), half) for half in ("[ap]", "p"))
    refuse((hour > np.where(halves, 12, 23)) | (minute > 59) | (second >= 61), _NOT_A_DATE)
    hour = np.where(halves, hour % 12 + 12 * after_noon, hour)
    east = _whole(fields, "east_h") * 60 + _whole(fields, "east_m")
    refuse(east > 14 * 60, _NOT_A_DATE)
    east = np.where(matches(fields.field("sign"), "-"), -east, east)
    minutes = (_days(fields, order) * 24 + hour) * 60 + minute - east
    local = matches(fields.field("utc"), "") & matches(fields.field("sign"), "")
    return _seconds(minutes * 60_000_000 + np.round(second * 1e6).astype(np.int64), local, zone)


def _fields(texts: Cells) -> Cells:
    texts = pc.utf8_lower(texts)
    for pattern, replacement in _UNPACKING:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return pc.extract_regex(texts, _DATE)


def _whole(fields: Cells, name: str) -> Ints:
    """A field as a number: that of its digits, or of the month that it names, or else 0."""
    texts = pc.struct_field(fields, name)
    months = pc.index_in(pc.utf8_slice_codeunits(texts, 0, 3), pa.array(["", *_MONTHS]))
    digits = pc.if_else(pc.ascii_is_decimal(texts), texts, None).cast(pa.int64())
    numbers: Ints = pc.coalesce(digits, months.cast(pa.int64())).fill_null(0).to_numpy()
    return numbers


def _days(fields: Cells, order: Callable[[], str | None]) -> Ints:
    a, b, c = (_whole(fields, name) for name in "abc")
    year_first = a > 999
    month_first = matches(fields.field("a"), _MONTH)
    unclear = ~year_first & ~month_first & ~matches(fields.field("b"), _MONTH)
    if unclear.any():
        if (chosen := order()) is None:
            refuse(
                unclear & (a != b),
                "may have the day or the month first, and no date in the file shows which. Set "
                f'date_order to "dmy", "mdy" or "ymd" in the schema, or {ORDER_VARIABLE} to one.',
            )
        month_first = month_first | (unclear & (chosen == "mdy"))
        year_first = year_first | (unclear & (chosen == "ymd"))
    year = np.where(year_first, a, c)
    year = np.where(year < 100, year + np.where(year < 69, 2000, 1900), year)
    month = np.where(month_first, a, b)
    day = np.where(year_first, c, np.where(month_first, b, a))
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    start, end = ((months + k).astype("datetime64[D]").astype(np.int64) for k in (0, 1))
    refuse(
        (month < 1) | (month > 12) | (day < 1) | (day > end - start),
        "is not a day of the calendar, read in the order of the file's other dates. Correct it.",
    )
    days: Ints = start + day - 1
    return days


def _from_counts(counts: Floats, zone: str) -> Floats:
    """Dates saved as numbers, whose size shows the unit: spreadsheet days, or Unix time."""
    serial = (counts >= _SERIAL_DAYS[0]) & (counts < _SERIAL_DAYS[1])
    serial_micros = np.round((counts - _SERIAL_1970) * DAY_S, 3) * 1e6
    micros = np.where(serial, serial_micros, epoch_micros(counts))
    refuse(np.isnan(micros), _NOT_A_DATE)
    return _seconds(np.round(micros).astype(np.int64), serial, zone)


def _seconds(micros: Ints, local: Flags, zone: str) -> Floats:
    refuse(
        (micros < -2.21e15) | (micros > 7.25e15), "is not between 1900 and 2200. Correct the date."
    )
    if zone != "UTC" and local.any():
        # An hour that the clocks repeat is its first pass, as in `Schema.parse_time`.
        naive = pa.array(micros, pa.timestamp("us"))
        zoned = pc.assume_timezone(naive, zone, ambiguous="earliest", nonexistent="latest")
        micros = np.where(local, zoned.cast(pa.int64()).to_numpy(), micros)
    return micros / 1e6
