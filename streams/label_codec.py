"""Verdicts as messages of the labels topic."""

from collections.abc import Sequence

import msgspec
import numpy as np

from models.durations import DAY_S
from models.schema import Schema
from models.texts import plain_texts
from streams.json_rows import json_rows, time_column
from streams.messages import BadMessage, Id, Label, decode
from streams.transaction_codec import Faults
from training.entries import Verdicts

FUTURE_S = 366 * DAY_S
"""How far ahead of the wall clock a label may be, since a replay adds its delay."""


class _Heard(Label):
    id: Id | float  # type: ignore[assignment]


_decoder = msgspec.json.Decoder(_Heard)
_STAND_IN = _Heard("", False)
"""It keeps a bad message's place in the columns."""
_NOT_A_TIME = "Field `time` is not written like the transactions' times."
_TOO_LATE = "Field `time` is far in the future."


def encode_labels(schema: Schema, verdicts: Verdicts) -> list[bytes]:
    columns = verdicts.id, verdicts.fraud, time_column(schema, verdicts.time)
    return json_rows(zip(Label.__struct_fields__, columns, strict=True))


def decode_labels(
    schema: Schema, values: Sequence[bytes], clock_s: float, wall_s: float
) -> tuple[Verdicts, Faults]:
    """A label with no time takes the clock's."""
    labels, faults = [], {}
    for place, value in enumerate(values):
        try:
            labels.append(decode(_decoder, value))
        except BadMessage as fault:
            labels.append(_STAND_IN)
            faults[place] = str(fault)
    written = [label.time for label in labels]
    times = schema.parse_times(written)
    for place in np.flatnonzero(~np.isfinite(times) | (times > wall_s + FUTURE_S)).tolist():
        if written[place] is None:
            times[place] = clock_s
        else:
            faults[place] = _TOO_LATE if np.isfinite(times[place]) else _NOT_A_TIME
    ids = np.fromiter(plain_texts([label.id for label in labels]), object, len(labels))
    verdicts = Verdicts(ids, np.array([label.is_fraud for label in labels], bool), times)
    if faults:
        verdicts = verdicts[np.delete(np.arange(len(labels)), list(faults))]
    return verdicts, dict(sorted(faults.items()))
