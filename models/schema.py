"""Which column plays which part, and how the data tells time."""

import math
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any, Literal
from zoneinfo import ZoneInfo

import msgspec
import numpy as np

from models.arrays import Floats
from models.durations import DAY_S
from models.errors import UserError

TimeUnit = Literal["ms", "s", "h", "d"]
DateOrder = Literal["dmy", "mdy", "ymd"]
UNIT_S: dict[TimeUnit, float] = {"ms": 0.001, "s": 1.0, "h": 3600.0, "d": DAY_S}
DEFAULT_SPANS_S = (DAY_S, 7 * DAY_S, 30 * DAY_S)


class Schema(msgspec.Struct, frozen=True, kw_only=True):
    """The columns of a home's data. Inside the product, every time is in seconds.

    `numeric` includes the amount. `time_unit` is None where times are dates. Data with no time
    column is timed by row number.
    """

    numeric: tuple[str, ...]
    categorical: tuple[str, ...] = ()
    id: str | None = None
    time: str | None = None
    amount: str | None = None
    label: str | None = None
    card: str | None = None
    merchant: str | None = None
    time_unit: TimeUnit | None = "s"
    spans_s: tuple[float, ...] = DEFAULT_SPANS_S
    time_zone: str = "UTC"
    """The zone of dates that name none."""

    # The rest says how files spell things. It has no bearing on messages, windows or features.
    time_of_day: str | None = None
    """A column of clock times, where `time` holds only the day."""
    date_order: DateOrder | None = None
    """How to read 01/02/2024 in a file that does not show it."""
    decimal: Literal[".", ","] | None = None
    """How to read 1,234 in a file that does not show it."""
    fraud_values: tuple[str, ...] = ()
    genuine_values: tuple[str, ...] = ()
    """The label's values, where they are not the usual words."""
    shuffle: bool = False
    """Whether rows with no time are taken in an order made from their values."""

    @property
    def default_label_delay_s(self) -> float:
        return 7 * DAY_S if self.merchant and self.time else 0.0

    def parse_time(self, value: str | float) -> float:
        """A time in the data's own terms, as seconds. A date with no zone is in `time_zone`."""
        try:
            if self.time_unit is None:
                date = datetime.fromisoformat(str(value))
                if date.tzinfo is None:
                    zone = UTC if self.time_zone == "UTC" else ZoneInfo(self.time_zone)
                    date = date.replace(tzinfo=zone)
                return date.timestamp()
            if math.isfinite(seconds := float(value) * UNIT_S[self.time_unit]):
                return seconds
        except ValueError:
            pass
        kind = f"numbers ({self.time_unit})" if self.time_unit else "dates like 2024-03-01T12:00"
        raise UserError(f"{value!r} is not a time of this data, whose times are {kind}.")

    def parse_times(self, values: Sequence[Any]) -> Floats:
        """Many at once. What is no time gives a number that is not finite."""
        with suppress(TypeError, ValueError), np.errstate(over="ignore"):
            if self.time_unit:
                return np.fromiter(values, np.float64, len(values)) * UNIT_S[self.time_unit]
            dates = list(map(datetime.fromisoformat, values))
            if all(map(attrgetter("tzinfo"), dates)):
                return np.fromiter(map(datetime.timestamp, dates), np.float64, len(dates))
        return np.fromiter(map(self._time_or_nan, values), np.float64, len(values))

    def _time_or_nan(self, value: str | float | None) -> float:
        try:
            return math.nan if value is None else self.parse_time(value)
        except UserError:
            return math.nan

    def format_times(self, seconds: Floats) -> list[str] | list[float]:
        """Times in the data's own terms: numbers in its unit, or ISO 8601 dates in UTC."""
        if self.time_unit is None:
            dates = np.round(seconds * 1e6).astype("datetime64[us]")
            texts = np.datetime_as_string(dates, "s", "UTC").astype(object)
            if (fractional := dates.view(np.int64) % 10**6 != 0).any():
                texts[fractional] = np.datetime_as_string(dates[fractional], "us", "UTC")
            spelt: list[str] = texts.tolist()
            return spelt
        unit_s = UNIT_S[self.time_unit]
        # Rounding at the microsecond undoes the error of converting there and back.
        own = seconds if unit_s == 1 else np.round(seconds / unit_s, 6 + round(math.log10(unit_s)))
        numbers: list[float] = own.tolist()
        return numbers

    def format_time(self, seconds: float) -> str | float:
        return self.format_times(np.array([seconds]))[0]
