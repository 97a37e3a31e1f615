"""Each merchant's verdicts, summed up in one small record that every verdict brings up to date."""

from contextlib import suppress

import numba
import numpy as np
from numpy.typing import NDArray

from models.arrays import Flags, Floats, Ints, Records, Texts
from models.schema import Schema
from models.transactions import FRAUD, UNKNOWN, text_keys

Keys = NDArray[np.uint64]

RISK_DTYPE = np.dtype(
    [
        ("merchant", "<u8"),
        ("time", "<f8"),  # when this became known
        ("serial", "<u8"),  # counts the merchant's records, and so orders those of one time
        ("run", "<u8"),
        # Times of transactions, or -inf where there is none.
        ("run_start", "<f8"),
        ("last_fraud", "<f8"),
        ("last_genuine", "<f8"),
        # Counts at each half-life, faded up to the later of `last_fraud` and `last_genuine`.
        ("judged", "<f8", (2,)),
        ("frauds", "<f8", (2,)),
    ]
)


def half_lives_s(schema: Schema) -> Floats:
    """How fast the recent and the long fraud rate forget."""
    return np.array([min(schema.spans_s), max(schema.spans_s)], np.float64)


class Tally:
    """Turns verdicts, given in the order in which they became known, into risk records.

    A record is never stamped earlier than its transaction or its merchant's previous record.
    A verdict with no merchant (key 0) gives no record.
    """

    def __init__(self, schema: Schema, snapshot: Records | None = None) -> None:
        """Of several records of one merchant in `snapshot`, the latest counts."""
        self._half_lives = half_lives_s(schema)
        self._slots: dict[int, int] = {}
        self._latest: Records = np.zeros(0, RISK_DTYPE)
        if snapshot is not None:
            newest_first = snapshot[np.argsort(snapshot["serial"])[::-1]]
            merchants, first = np.unique(newest_first["merchant"], return_index=True)
            self._latest = newest_first[first]
            self._slots = {key: slot for slot, key in enumerate(merchants.tolist())}

    def update(
        self, merchant_keys: Keys, transaction_time: Floats, known_time: Floats, fraud: Flags
    ) -> Records:
        """Count transactions that had no verdict so far."""
        return self._count(merchant_keys, transaction_time, known_time, fraud, correcting=False)

    def count_labels(
        self, merchants: Texts, time: Floats, label: NDArray[np.int8], delay_s: float
    ) -> Records:
        """Count rows' own labels, each from the delay after its transaction."""
        judged = np.flatnonzero(label != UNKNOWN)
        judged = judged[np.argsort(time[judged], kind="stable")]
        time, fraud = time[judged], label[judged] == FRAUD
        return self.update(text_keys(merchants[judged]), time, time + delay_s, fraud)

    def correct(
        self, merchant_keys: Keys, transaction_time: Floats, known_time: Floats, fraud: Flags
    ) -> Records:
        """Recount transactions that were counted the other way. `fraud` is the new verdict."""
        return self._count(merchant_keys, transaction_time, known_time, fraud, correcting=True)

    def snapshot(self) -> Records:
        """The latest record of each merchant, which is the whole state."""
        return self._latest[: len(self._slots)].copy()

    def _count(
        self, keys: Keys, time: Floats, known: Floats, fraud: Flags, *, correcting: bool
    ) -> Records:
        keys = np.asarray(keys, np.uint64)
        named = keys != 0
        places = self._places(keys[named])
        records = np.empty(len(places), RISK_DTYPE)
        time, known = (np.asarray(times, np.float64)[named] for times in (time, known))
        fraud = np.asarray(fraud, np.bool_)[named]
        _count(self._latest, places, time, known, fraud, correcting, self._half_lives, records)
        return records

    def _places(self, keys: Keys) -> Ints:
        slots, listed = self._slots, keys.tolist()
        with suppress(KeyError):  # Most batches bring no new merchant.
            return np.fromiter(map(slots.__getitem__, listed), np.int64, len(listed))
        places = np.array([slots.setdefault(key, len(slots)) for key in listed], np.int64)
        if len(slots) > len(self._latest):
            self._latest = np.concatenate([self._latest, np.zeros(len(slots), RISK_DTYPE)])
        self._latest["merchant"][places] = keys
        return places


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _count(
    latest: Records,
    places: Ints,
    times: Floats,
    known: Floats,
    fraud: Flags,
    correcting: bool,
    half_lives: Floats,
    records: Records,
) -> None:
    for i in range(len(places)):
        risk, time = latest[places[i]], times[i]
        if risk.serial == 0:
            risk.time = risk.run_start = risk.last_fraud = risk.last_genuine = -np.inf
        risk.serial += 1
        risk.time = max(risk.time, known[i], time)

        newest = max(risk.last_fraud, risk.last_genuine)
        for h in range(len(half_lives)):
            fade = np.exp2(-max(time - newest, 0) / half_lives[h])
            weight = np.exp2(-max(newest - time, 0) / half_lives[h])
            judged = risk.judged[h] * fade + (0 if correcting else weight)
            frauds = risk.frauds[h] * fade + (weight if fraud[i] else -weight * correcting)
            risk.judged[h], risk.frauds[h] = judged, min(max(frauds, 0), judged)

        if fraud[i]:
            if correcting and time == risk.last_genuine:
                risk.last_genuine = -np.inf
            risk.last_fraud = max(risk.last_fraud, time)
            if time >= risk.last_genuine:
                risk.run_start = min(risk.run_start, time) if risk.run else time
                risk.run += 1
        else:
            if correcting and time == risk.last_fraud:
                risk.last_fraud = -np.inf
            risk.last_genuine = max(risk.last_genuine, time)
            if time >= risk.last_fraud:
                risk.run, risk.run_start = 0, -np.inf
            elif risk.run and time >= risk.run_start:
                # It splits the run, of whose later part only the last fraud is on record.
                risk.run, risk.run_start = 1, risk.last_fraud
        records[i] = risk
