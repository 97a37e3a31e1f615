"""Picked columns as messages of the transactions or the labels topic."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

import numpy as np

from models import exposure
from models.arrays import Floats, Ints, Texts
from models.manifest import Manifest
from models.texts import (
    FRAUD_WORDS,
    GENUINE_WORDS,
    category_texts,
    key_texts,
    plain_texts,
    rounded,
)
from models.tokens import Tokens, is_issued_number
from models.transactions import Transactions
from streams.ingest import values
from streams.ingest.fields import Field
from streams.ingest.picking import Picked
from streams.messages import Label, encode
from streams.transaction_codec import TransactionCodec

REMEMBERED_TOKENS = 2**17

_DAY = re.compile(r"\s*\d{4}-\d\d-\d\d\s*")


@dataclass(frozen=True)
class Converted:
    """The sound messages, with their places in the batch."""

    places: Ints
    values: list[bytes]
    keys: list[bytes | None]
    time: Floats | None
    serial: Floats


class Converter:
    """It adds to the faults of what it is given.

    `short_ids` says that the home's ids are no long numbers, so that a card's is known for one.
    """

    def __init__(
        self, champion: Manifest, fields: list[Field], tokens: Tokens, short_ids: bool
    ) -> None:
        self._schema = schema = champion.schema
        self._fields, self._short_ids = {field.name: field for field in fields}, short_ids
        self._card_token, self._within = lru_cache(REMEMBERED_TOKENS)(tokens), tokens.within
        self._clock = values.Clock(schema, champion.data.last_s)
        self._codec = TransactionCodec(schema)
        self._verdicts = dict.fromkeys(GENUINE_WORDS, False) | dict.fromkeys(FRAUD_WORDS, True)
        self._verdicts |= dict.fromkeys(schema.genuine_values, False)
        self._verdicts |= dict.fromkeys(schema.fraud_values, True)

    def transactions(self, picked: Picked, wall_s: float) -> Converted:
        schema, ids = self._schema, self._ids(picked)
        count, blank = len(ids), [""] * len(ids)
        cards = self._texts(picked, schema.card, key_texts) if schema.card else blank
        others = {"id": ids}
        for name in filter(None, (schema.merchant, *schema.categorical)):
            texts = self._texts(
                picked, name, key_texts if name == schema.merchant else category_texts
            )
            for place in exposure.among_texts(texts):
                texts[place] = self._within(texts[place])
            others[name] = texts
        for row, column in exposure.own_numbers(cards, list(others.values())):
            self._refuser(picked, list(others)[column])(row, "holds the number of the card")

        numeric = np.empty((count, len(schema.numeric)))
        for numbers, name in zip(numeric.T, schema.numeric, strict=True):
            numbers[:] = values.numbers(picked.columns[name], self._refuser(picked, name))
        categorical = np.empty((count, len(schema.categorical)), object)
        for categories, name in zip(categorical.T, schema.categorical, strict=True):
            categories[:] = others[name]
        time = np.zeros(count)
        if schema.time:
            refuse = self._refuser(picked, schema.time)
            time = self._clock.seconds(picked.columns[schema.time], wall_s, refuse)
            for place in np.flatnonzero(np.isnan(time)).tolist():
                refuse(place, "is empty")
            for place, value in enumerate(
                picked.columns[schema.time] if schema.time_of_day else ()
            ):
                if type(value) is date or (isinstance(value, str) and _DAY.fullmatch(value)):
                    refuse(place, "holds only the day. Send the day and the time in one field")
        tokens = _column(list(map(self._card_token, cards)))
        merchants = _column(others[schema.merchant] if schema.merchant else blank)
        batch = Transactions(_column(ids), time, tokens, merchants, numeric, categorical)

        picked.faults.update(self._codec.faults(batch, wall_s) | picked.faults)
        places = np.delete(np.arange(count), list(picked.faults))
        batch = batch[places] if picked.faults else batch
        keys = [card.encode() or None for card in batch.card.tolist()]
        times = batch.time if schema.time else None
        return Converted(places, self._codec.encode(batch), keys, times, _serials(batch.id))

    def verdicts(self, picked: Picked, wall_s: float, *, all_fraud: bool) -> Converted:
        ids, refuse = self._ids(picked), self._refuser(picked, "is_fraud")
        known = self._verdicts | ({"": True} if all_fraud else {})
        frauds = [known.get(text.lower()) for text in self._texts(picked, "is_fraud", key_texts)]
        for place in (place for place, fraud in enumerate(frauds) if fraud is None):
            refuse(place, "is not a verdict like true or false, 1 or 0, fraud or genuine")
        seconds = self._clock.seconds(picked.columns["time"], wall_s, self._refuser(picked, "time"))
        times = self._schema.format_times(np.nan_to_num(seconds))
        places = np.delete(np.arange(len(ids)), list(picked.faults))
        labels = [
            encode(Label(ids[i], bool(frauds[i]), None if np.isnan(seconds[i]) else times[i]))
            for i in places.tolist()
        ]
        return Converted(places, labels, [None] * len(labels), None, np.zeros(len(labels)))

    def _ids(self, picked: Picked) -> list[str]:
        ids, refuse = self._texts(picked, "id", plain_texts), self._refuser(picked, "id")
        for place in (place for place, text in enumerate(ids) if not text) if "" in ids else ():
            refuse(place, "is empty")
        for place in rounded(ids):
            refuse(place, "is a number that was rounded. Send it as text")
        if self._short_ids and max(map(len, ids), default=0) > 12:
            for place in (place for place, text in enumerate(ids) if is_issued_number(text)):
                refuse(place, "looks like a real card number, and unlike this home's ids")
        return ids

    def _texts(
        self, picked: Picked, name: str, spelling: Callable[[Sequence[object]], list[str]]
    ) -> list[str]:
        return values.texts(picked.columns[name], spelling, self._refuser(picked, name))

    def _refuser(self, picked: Picked, name: str) -> values.Refuse:
        def refuse(place: int, cause: str) -> None:
            picked.faults.setdefault(place, f"Field {self._fields[name]} {cause}.")

        return refuse


def _serials(ids: Texts) -> Floats:
    try:
        return ids.astype(np.float64)
    except ValueError:
        return np.zeros(len(ids))


def _column(texts: list[str]) -> Texts:
    return np.fromiter(texts, object, len(texts))
