"""Verdicts as messages of the labels topic."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec
import numpy as np
from msgspec.structs import astuple

from models.durations import DAY_S
from models.errors import UserError
from models.schema import UNIT_S, Schema
from models.texts import plain_texts
from streams.json_rows import json_rows, time_column
from streams.messages import MAX_MESSAGE_BYTES, BadMessage, Id, Label, decode
from streams.transaction_codec import Faults
from training.entries import Verdicts

FUTURE_S = 366 * DAY_S
"""How far ahead of the wall clock a label may be, since a replay adds its delay."""


class _Heard(Label):
    id: Id | float  # type: ignore[assignment]


_decoder = msgspec.json.Decoder(_Heard)
_FIELDS = np.dtype([("id", object), ("fraud", bool), ("time", object)])


def encode_labels(schema: Schema, verdicts: Verdicts) -> list[bytes]:
    columns = verdicts.id, verdicts.fraud, time_column(schema, verdicts.time)
    return json_rows(zip(Label.__struct_fields__, columns, strict=True))


def decode_labels(
    schema: Schema, values: Sequence[bytes], clock_s: float, wall_s: float
) -> tuple[Verdicts, Faults]:
    """A label with no time takes the clock's."""
    with suppress(ValueError, TypeError, RecursionError, UserError):
        if verdicts := _all_sound(schema, values, clock_s, wall_s):
            return verdicts, {}
    ids, frauds, times, faults = [], [], [], {}
    for place, value in enumerate(values):
        try:
            label = decode(_decoder, value)
            time_s = clock_s if label.time is None else _time_s(schema, label.time, wall_s)
        except BadMessage as fault:
            faults[place] = str(fault)
        else:
            ids.append(label.id)
            frauds.append(label.is_fraud)
            times.append(time_s)
    texts = np.array(plain_texts(ids), object)
    return Verdicts(texts, np.array(frauds, bool), np.array(times, float)), faults


def _all_sound(
    schema: Schema, values: Sequence[bytes], clock_s: float, wall_s: float
) -> Verdicts | None:
    """The usual batch, a column at a time. Any other gives None or an error."""
    if not 0 < max(map(len, values), default=0) <= MAX_MESSAGE_BYTES:
        return None
    rows = np.fromiter(map(astuple, map(_decoder.decode, values)), _FIELDS)
    written = rows["time"].tolist()
    if schema.time_unit and set(map(type, written)) == {float}:
        with np.errstate(over="ignore"):
            times = np.array(written) * UNIT_S[schema.time_unit]
    else:
        parse = schema.parse_time
        times = np.array([clock_s if time is None else parse(time) for time in written])
    if not (np.isfinite(times) & (times <= wall_s + FUTURE_S)).all():
        return None
    ids = np.fromiter(plain_texts(rows["id"].tolist()), object, len(rows))
    return Verdicts(ids, rows["fraud"].copy(), times)


def _time_s(schema: Schema, time: float | str, wall_s: float) -> float:
    try:
        seconds = schema.parse_time(time)
    except UserError:
        raise BadMessage("Field `time` is not written like the transactions' times.") from None
    if seconds > wall_s + FUTURE_S:
        raise BadMessage("Field `time` is far in the future.")
    return seconds
