"""A table's time column, as seconds."""

import functools
import logging
import os
from collections.abc import Callable
from typing import get_args

import numpy as np
import pyarrow.compute as pc

from models.arrays import Floats
from models.errors import UserError
from models.schema import UNIT_S, DateOrder, Schema
from replay.cells import Block, Cells, Table, matches, refuse, to_text
from replay.dates import CLOCK, ORDER_VARIABLE, parse_dates, shown_order
from replay.numbers import parse_numbers

log = logging.getLogger(__name__)


def time_reader(
    table: Table, schema: Schema, place: int, mark: str | None = None
) -> Callable[[Block], Floats]:
    """What reads a block's times from the column at `place`, whose decimal mark is `mark`."""
    clock = table.places([schema.time_of_day])[schema.time_of_day] if schema.time_of_day else None

    @functools.cache
    def order() -> str | None:
        asked = os.environ.get(ORDER_VARIABLE) or None
        if asked not in (None, *get_args(DateOrder)):
            raise UserError(f"{ORDER_VARIABLE} is {asked!r}. Set it to dmy, mdy or ymd.")
        shown = shown_order(block.columns[place] for block in table.blocks())
        if not (shown or asked) and schema.date_order:
            log.info("Reading the dates of %s as %s, by the schema.", table.path, schema.date_order)
        return asked or shown or schema.date_order

    def seconds(cells: Cells) -> Floats:
        if schema.time_unit is None:
            return parse_dates(cells, schema.time_zone, order)
        numbers = parse_numbers(cells, mark or table.decimal)
        refuse(np.isnan(numbers), "is no time, and every row needs one. Fill it in.")
        return numbers * UNIT_S[schema.time_unit]

    def read(block: Block) -> Floats:
        if clock is not None:
            columns = list(block.columns)
            days = pc.replace_substring_regex(to_text(columns[place]), "[ T]00:00:00[.0]*$", "")
            clocks = table.convert(block, clock, _clocks)
            columns[place] = pc.binary_join_element_wise(days, clocks, " ")
            block = Block(columns, block.lines)
        times: Floats = table.convert(block, place, seconds)
        return times

    return read


def _clocks(cells: Cells) -> Cells:
    texts = to_text(cells)
    refuse(~matches(texts, CLOCK), "is not a time of day. Write it like 14:30:00.")
    return texts
