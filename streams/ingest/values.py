"""Columns of JSON or Avro values as texts, numbers and times. A bad value gets a fault."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any

import msgspec
import numpy as np

from models.arrays import Floats
from models.epochs import FIRST_S, epoch_micros
from models.errors import UserError
from models.schema import UNIT_S, Schema
from models.texts import category_texts, key_texts
from models.transactions import MAX_TEXT
from streams.transaction_codec import time_fault

Refuse = Callable[[int, str], None]
"""Takes a value's place, and what is wrong with it."""
_COMPOUND = {dict, list, bytes}


def texts(
    values: list[Any], spelling: Callable[[list[Any]], list[str]], refuse: Refuse
) -> list[str]:
    found = spelling(_single(values, refuse))
    if max(map(len, found), default=0) > MAX_TEXT:
        for place in (place for place, text in enumerate(found) if len(text) > MAX_TEXT):
            refuse(place, f"is longer than {MAX_TEXT} characters")
    return found


def numbers(values: list[Any], refuse: Refuse) -> Floats:
    """From numbers, Avro decimals, texts like "12.50", and true and false."""
    values = _single(values, refuse)
    with suppress(ValueError, TypeError, OverflowError):
        return np.fromiter(values, np.float64, len(values))
    found = np.full(len(values), np.nan)
    for place, text in enumerate(category_texts(key_texts(values))):
        try:
            found[place] = float({"": "nan", "true": "1", "false": "0"}.get(text, text))
        except ValueError:
            refuse(place, "is not a number")
    return found


class Clock:
    """Reads dates, Avro's times and Unix times, and numbers in the unit of a home that counts."""

    def __init__(self, schema: Schema, trained_s: float) -> None:
        self._dated = msgspec.structs.replace(schema, time_unit=None)
        counts = schema.time_unit and trained_s < FIRST_S
        self._unit_s = UNIT_S[schema.time_unit] if schema.time_unit and counts else None

    def seconds(self, values: list[Any], wall_s: float, refuse: Refuse) -> Floats:
        """NaN where there is no time."""
        found = None
        if set(map(type, values)) <= {int, float}:
            with suppress(OverflowError):
                found = self._counted(np.fromiter(values, np.float64, len(values)), wall_s)
        if found is None:
            counts = np.fromiter(map(self._count, values), np.float64, len(values))
            found, dated = self._counted(counts, wall_s), np.flatnonzero(np.isnan(counts)).tolist()
            found[dated] = [self._date(values[place]) for place in dated]
        for place in np.flatnonzero(np.isnan(found)).tolist():
            if values[place] not in (None, ""):
                refuse(place, "is neither an ISO 8601 date nor a Unix time")
        return found

    def _count(self, value: Any) -> float:
        # Eight digits are a date like 20240131, unless the home counts.
        if type(value) is str and (":" in value or (len(value) == 8 and not self._unit_s)):
            return np.nan
        try:
            return np.nan if isinstance(value, bool | bytes | datetime) else float(value)
        except (ValueError, TypeError, OverflowError):
            return np.nan

    def _counted(self, counts: Floats, wall_s: float) -> Floats:
        unix = epoch_micros(counts) / 1e6
        if self._unit_s is None:
            return unix
        with np.errstate(over="ignore"):
            own = counts * self._unit_s
        return np.where(time_fault(own, wall_s), unix, own)

    def _date(self, value: Any) -> float:
        if type(value) is datetime and value.tzinfo:
            return value.timestamp()
        try:
            return self._dated.parse_time(value.strip() if type(value) is str else value)
        except (UserError, OverflowError):
            return np.nan


def _single(values: list[Any], refuse: Refuse) -> list[Any]:
    if _COMPOUND.isdisjoint(map(type, values)):
        return values
    for place in (place for place, value in enumerate(values) if type(value) in _COMPOUND):
        refuse(place, "is an object, a list or bytes, and not a single value")
    return [None if type(value) in _COMPOUND else value for value in values]
