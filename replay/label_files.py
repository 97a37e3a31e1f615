"""A file of verdicts or chargebacks."""

import re
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np
import pyarrow as pa

from models.arrays import Flags, Floats, Texts
from models.errors import UserError
from models.schema import Schema
from models.transactions import FRAUD, UNKNOWN, Columns
from replay import words
from replay.cells import Block, Table, listed
from replay.column_names import candidates
from replay.formats import open_table
from replay.layout import name_key
from replay.numbers import look_like_numbers
from replay.times import time_reader

_KNOWN_AT = ("label_time", "known_at", "reported_at", "chargeback_date", "chargeback_time", "time")
_CHARGEBACKS = re.compile(r"chargeback|frauds|fraudulent|confirmedfraud|fraudlist|tc40")
_DOUBTS = re.compile(
    r"status|state$|outcome|result|decision|resolution|revers|won$|(?:no|non|not)(?:fraud|charge)|suspect"
)


@dataclass(frozen=True)
class _Verdicts(Columns):
    id: Texts
    fraud: Flags
    time: Floats


def read_labels(
    path: Path, schema: Schema | None = None, all_fraud: bool = False
) -> tuple[Texts, Flags, Floats | None]:
    """The ids, whether each is a fraud, and when that became known (in seconds) if the file says.

    Rows keep the file's order, so a later verdict corrects an earlier one. Rows with an empty
    verdict are left out. `schema` lends its column names and its way of telling time.
    A file with no verdict column is a list of chargebacks if it says so, or with `all_fraud`.
    """
    table, own = open_table(path), schema or Schema(numeric=())
    id_place, label_place = _place(table, "id", own.id), _place(table, "label", own.label)
    parts, read_times = [_Verdicts(np.empty(0, object), np.empty(0, bool), np.empty(0))], None
    if id_place is None and len(table.names) == 1 and re.search(r"\d", table.names[0]):
        table, id_place = _headless(table), 0
    if id_place is None:
        raise UserError(
            f"{path} needs the columns 'id' and 'is_fraud', and has {listed(table.names)}. "
            "Add or rename what is missing."
        )
    if label_place is None and not (all_fraud or _lists_chargebacks(table)):
        raise UserError(
            f"{path} needs the columns 'id' and 'is_fraud', and has {listed(table.names)}. "
            "Add or rename what is missing. If every row is a fraud, add --chargebacks."
        )
    parse = words.parse_labels
    if label_place is not None and own.label and label_place == table.find(own.label):
        parse = partial(parse, fraud=own.fraud_values, genuine=own.genuine_values)
    time_place = next((p for name in _KNOWN_AT if (p := table.find(name)) is not None), None)
    for block in table.blocks():
        label = np.full(len(block.lines), FRAUD)
        if label_place is not None:
            label = table.convert(block, label_place, parse)
        if not (known := label != UNKNOWN).any():
            continue
        block = block.where(known)
        if time_place is not None and read_times is None:
            if schema is None and not look_like_numbers(block.columns[time_place][:1]).all():
                own = msgspec.structs.replace(own, time_unit=None)
            own = msgspec.structs.replace(own, time_of_day=None)
            read_times = time_reader(table, own, time_place)
        time = read_times(block) if read_times else np.zeros(len(block.lines))
        ids = table.convert(block, id_place, words.parse_ids)
        parts.append(_Verdicts(ids, label[known] == FRAUD, time))
    verdicts = _Verdicts.concat(parts)
    return verdicts.id, verdicts.fraud, None if time_place is None else verdicts.time


def _lists_chargebacks(table: Table) -> bool:
    """Whether the file's name or header says so, and nothing hints that some were not frauds."""
    names = [name_key(name) for name in (table.path.name.split(".")[0], *table.names)]
    return any(map(_CHARGEBACKS.search, names)) and not any(map(_DOUBTS.search, names))


def _headless(table: Table) -> Table:
    """A bare list of ids, whose first was taken for the header unless it is a number."""
    if table.names[0] == "column_1":
        return table
    first = Block([pa.array(table.names)], np.array([1]))
    return replace(table, read_blocks=lambda plain: chain([first], table.read_blocks(plain)))


def _place(table: Table, part: str, own_name: str | None) -> int | None:
    names = candidates(part, table.names)
    if own_name and (place := table.find(own_name)) is not None:
        # Beside `transaction_id`, a bare `id` may well be the chargeback's own.
        if name_key(own_name) != "id" or table.names[place] in names:
            return place
        names.append(table.names[place])
    if len(names) > 1:
        raise UserError(f"{table.path}: each of {listed(names)} may be the {part}. Keep one.")
    return table.find(names[0]) if names else None
