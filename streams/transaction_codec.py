"""Transactions as flat JSON objects, whose fields the schema names."""

from collections.abc import Callable, Sequence
from itertools import compress
from struct import Struct
from typing import Any

import msgspec
import numpy as np

from models import exposure
from models.arrays import Flags, Floats, Ints, Texts
from models.durations import DAY_S
from models.schema import Schema
from models.texts import category_texts, key_texts, plain_texts, rounded
from models.tokens import CARD_DIGITS, card_digits
from models.transactions import MAX_MAGNITUDE, MAX_TEXT, Transactions
from streams.json_rows import ROW_FIELD, transaction_rows
from streams.messages import MAX_MESSAGE_BYTES, BadMessage, Id, Text, decode

FUTURE_S = DAY_S
"""How far ahead of the wall clock a time may be."""
Faults = dict[int, str]
"""Why each refused record was refused, by its place in the batch."""
Row = tuple[Any, ...]
"""A message's numbers, packed, and then its other fields."""
_LONG = f"has over {MAX_TEXT} characters."
_RAW = (
    "looks like a real card number. Send its token: `fraudstream replay` and "
    "`fraudstream run ingest` make them."
)


def time_fault(seconds: Floats, wall_s: float) -> Flags:
    return ~((seconds >= -1e10) & (seconds <= wall_s + FUTURE_S))


class TransactionCodec:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._numeric = [f"n{i}" for i in range(len(schema.numeric))]
        self._categorical = [f"c{i}" for i in range(len(schema.categorical))]
        self._keys = [role for role in ("card", "merchant") if getattr(schema, role)]
        names = {
            "time": schema.time or ROW_FIELD,
            **{role: getattr(schema, role) for role in self._keys},
            **dict(zip(self._numeric, schema.numeric, strict=True)),
            **dict(zip(self._categorical, schema.categorical, strict=True)),
        }
        time_type: Any = float if schema.time_unit else Text
        fields: list[Any] = [
            ("id", Id | float),
            *((role, Text | int | float | None) for role in self._keys),
            *((field, float | None) for field in self._numeric),
            *((field, Text | int | float | bool | None) for field in self._categorical),
            ("time", time_type) if schema.time else ("time", float, 0.0),
        ]
        self._names = names
        self.message_type = msgspec.defstruct("Transaction", fields, rename=names, gc=False)
        self._decoder = msgspec.json.Decoder(self.message_type)
        self._others = [name for name, *_ in fields if name not in self._numeric]
        self._row = _row_maker(self._numeric, self._others)

    def encode(self, batch: Transactions) -> list[bytes]:
        return transaction_rows(self._schema, batch)

    def decode(
        self, values: Sequence[bytes | None], wall_s: float
    ) -> tuple[Transactions, Ints, Faults]:
        """The sound transactions, their places in `values`, and the faults of the others."""
        rows, places, faults = self._parse(values)
        count = len(rows)
        packed, *others = zip(*rows, strict=True) if rows else [()] * (1 + len(self._others))
        columns = dict(zip(self._others, others, strict=True))
        keys = {role: _texts(columns[role], key_texts) for role in self._keys}
        categories = [_texts(columns[field], category_texts) for field in self._categorical]
        blank = np.array([""], object).repeat(count)
        batch = Transactions(
            _texts(columns["id"], plain_texts),
            self._schema.parse_times(columns["time"]),
            keys.get("card", blank),
            keys.get("merchant", blank),
            np.frombuffer(bytearray().join(packed)).reshape(count, len(self._numeric)),
            np.column_stack(categories) if categories else np.empty((count, 0), object),
        )
        if found := self.faults(batch, wall_s):
            faults |= {int(places[row]): reason for row, reason in found.items()}
            sound = np.delete(np.arange(count), list(found))
            return batch[sound], places[sound], faults
        return batch, places, faults

    def _parse(self, values: Sequence[Any]) -> tuple[list[Row], Ints, Faults]:
        try:
            if max(map(len, values), default=0) <= MAX_MESSAGE_BYTES:
                # Each message is freed before the next is made, which keeps them in the cache.
                return (
                    list(map(self._row, map(self._decoder.decode, values))),
                    np.arange(len(values)),
                    {},
                )
        except (ValueError, TypeError, RecursionError):
            pass  # At least one is bad: go through them one by one.
        messages, faults = {}, {}
        for place, value in enumerate(values):
            try:
                messages[place] = decode(self._decoder, value)
            except BadMessage as fault:
                faults[place] = str(fault)
        return list(map(self._row, messages.values())), np.fromiter(messages, np.int64), faults

    def faults(self, batch: Transactions, wall_s: float) -> Faults:
        """What is wrong with transactions whose fields all have the right type."""
        found: list[tuple[str | None, str, Sequence[int]]] = []
        schema = self._schema
        if (batch.numeric > exposure.SMALLEST).any() or (batch.numeric < -MAX_MAGNITUDE).any():
            for name, numbers in zip(schema.numeric, batch.numeric.T, strict=True):
                huge = np.flatnonzero(np.abs(numbers) > MAX_MAGNITUDE).tolist()
                found += [(name, f"is beyond {MAX_MAGNITUDE:g}.", huge)]
                found += [(name, "looks like a real card number.", exposure.among_numbers(numbers))]
        for row in np.flatnonzero(time_fault(batch.time, wall_s)).tolist():
            unread = np.isnan(batch.time[row])
            fault = "is not an ISO 8601 date." if unread else "is far in the future or the past."
            found += [(self._names["time"], fault, [row])]
        ids = batch.id.tolist()
        cards = batch.card.tolist() if schema.card else []
        merchants = batch.merchant.tolist() if schema.merchant else []
        if "" in ids:
            found += [("id", "is empty.", np.flatnonzero(batch.id == "").tolist())]
        keys = [("id", ids), (schema.card, cards), (schema.merchant, merchants)]
        categories = list(zip(schema.categorical, batch.categorical.T.tolist(), strict=True))
        for field, texts in keys:
            found += [(field, "is a number that was rounded. Send it as text.", rounded(texts))]
        for field, texts in (*keys, *categories):
            if (longest := max(map(len, texts), default=0)) < CARD_DIGITS:
                continue
            if longest > MAX_TEXT:  # The decoder limits texts, but not a whole number's digits.
                found += [(field, _LONG, [n for n, t in enumerate(texts) if len(t) > MAX_TEXT])]
            if texts is not ids:
                found += [(field, _RAW, exposure.among_texts(texts))]
            if texts is cards:
                found += [(field, _RAW, list(compress(range(len(cards)), map(card_digits, cards))))]
        return {row: f"Field `{field}` {fault}" for field, fault, rows in found for row in rows}


def _row_maker(numeric: list[str], others: list[str]) -> Callable[[Any], Row]:
    """Compiled as a dataclass's methods are, which takes half the time of NumPy's conversions.

    The fields' names are our own, and never a user's.
    """
    numbers = ", ".join(f"nan if m.{field} is None else m.{field}" for field in numeric)
    source = f"lambda m: (pack({numbers}), {', '.join(f'm.{field}' for field in others)})"
    names = {"pack": Struct(f"{len(numeric)}d").pack, "nan": np.nan}
    maker: Callable[[Any], Row] = eval(source, names)
    return maker


def _texts(values: Sequence[Any], spelling: Callable[[Sequence[Any]], list[str]]) -> Texts:
    return np.fromiter(spelling(values), object, len(values))
