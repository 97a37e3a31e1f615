"""Labels joined to transactions in event time.

- An id counts once: its first transaction.
- A verdict takes effect when it became known, and never before its transaction.
- Of several verdicts, the one that became known last holds.
- A transaction with no verdict counts as genuine once it is mature, until a verdict says otherwise.
"""

import math
from collections import deque

import numba
import numpy as np

from models.arrays import Flags, Ints, Records
from models.durations import DAY_S
from models.transactions import FRAUD, UNKNOWN, text_keys
from training.entries import Entries, Verdicts
from training.policy import Policy
from training.record_index import KeyIndex, TimeQueue

HOUR_S = 3600.0
GRACE_S = 0.001
"""A verdict that is due at maturity comes first, however its time was rounded on the way."""
_FACTS = [("time", "f8"), ("merchant", "u8"), ("version", "u4"), ("alert", "?")]
"""`version` is the number of the model version that decided, and 0 for history."""
_ROW = np.dtype([*_FACTS, ("label", "i1"), ("settled", "?"), ("verdict_known", "f8")])
_DUE = np.dtype([("time", "f8"), ("key", "u8"), ("known", "f8"), ("label", "i1")])
OUTCOME = np.dtype(
    [*_FACTS, ("known", "f8"), ("fraud", "?"), ("previous", "i1"), ("first", "?"), ("told", "?")]
)
"""A transaction's first label on the stream, or a change of it. `told` is false by maturity."""


class LabelJoin:
    def __init__(self, history: Entries, label_delay_s: float, policy: Policy) -> None:
        self._label_delay_s, self._policy = label_delay_s, policy
        self._rows = KeyIndex(_ROW)
        self._verdicts, self._maturing = TimeQueue(_DUE), TimeQueue(_DUE)
        self._early: dict[int, list[tuple[float, int]]] = {}
        """Verdicts whose transaction has not come."""
        self._fraud_delays: deque[float] = deque(maxlen=200)
        self._hour, self._swept_day = -math.inf, -math.inf
        self.maturity_s = self._maturity_s()

        keys, latest = np.unique(text_keys(history.id)[::-1], return_index=True)
        self._rows.put(keys, _rows_of(history)[::-1][latest])

    def add(self, entries: Entries) -> Flags:
        """Take in decided transactions. Returns which of them are the first with their id."""
        keys, first = np.unique(text_keys(entries.id), return_index=True)
        old, found = self._rows.get(keys)
        new = old["version"] == 0
        keys, first, old, found = keys[new], first[new], old[new], found[new]
        rows = _rows_of(entries)[first]
        trained_on = found & (old["time"] == rows["time"])
        rows["label"][trained_on] = old["label"][trained_on]
        self._rows.put(keys, rows)

        maturing = np.empty(len(keys), _DUE)
        maturing["time"], maturing["key"] = rows["time"] + GRACE_S, keys
        maturing["known"], maturing["label"] = -np.inf, UNKNOWN
        self._maturing.push(maturing)
        if self._early:
            waited = [
                (max(known, time), key, known, label)
                for key, time in zip(keys.tolist(), rows["time"].tolist(), strict=True)
                for known, label in self._early.pop(key, ())
            ]
            self._verdicts.push(np.array(waited, _DUE))
        fresh = np.zeros(len(entries), bool)
        fresh[first] = True
        return fresh

    def hear(self, verdicts: Verdicts) -> None:
        due = np.empty(len(verdicts), _DUE)
        due["time"] = due["known"] = verdicts.time
        due["key"], due["label"] = text_keys(verdicts.id), verdicts.fraud
        self._verdicts.push(due)

    def advance(self, clock_s: float) -> Records:
        """The outcomes before the clock, in order."""
        outcomes = [np.empty(0, OUTCOME)]
        while (due_s := self._next_due_s()) < clock_s:
            # Maturity changes on the hour only, so that no result depends on the batches.
            hour = max(due_s, -1e15) // HOUR_S
            if hour != self._hour:
                self._hour, self.maturity_s = hour, self._maturity_s()
            else:
                outcomes.append(self._settle(min(clock_s, (hour + 1) * HOUR_S)))
        return np.concatenate(outcomes)

    def counts(self, entries: Entries) -> Flags:
        """Which rows are, or are copies of, the one that counts for their id."""
        rows, found = self._rows.get(text_keys(entries.id))
        same: Flags = rows["time"] == entries.time
        return found & same

    def labels(self, entries: Entries) -> Ints:
        """The label that each row has now."""
        rows, found = self._rows.get(text_keys(entries.id))
        same = found & (rows["time"] == entries.time)
        return np.where(same, rows["label"], entries.label).astype(np.int64)

    def forget(self, before_s: float) -> None:
        if (day := before_s // DAY_S) != self._swept_day:
            self._swept_day = day
            self._rows.forget(before_s)
            self._early = {key: v for key, v in self._early.items() if v[-1][0] >= before_s}

    def _maturity_s(self) -> float:
        """The setting, or else how long nine in ten frauds take to be told, or the label delay."""
        if self._policy.maturity_s is not None:
            return self._policy.maturity_s
        seen_s = np.quantile(self._fraud_delays or [0], 0.9, method="higher")
        return max(self._label_delay_s, min(round(float(seen_s), 3), self._policy.retention_s / 2))

    def _next_due_s(self) -> float:
        return min(self._verdicts.first_s, self._maturing.first_s + self.maturity_s)

    def _settle(self, before_s: float) -> Records:
        # The step up keeps rounding from leaving behind a row that `_next_due_s` calls due.
        matured = self._maturing.pop(math.nextafter(before_s - self.maturity_s, math.inf))
        early = matured["time"] + self.maturity_s >= before_s
        self._maturing.push(matured[early])
        matured = matured[~early]
        matured["time"] += self.maturity_s
        due = np.concatenate([self._verdicts.pop(before_s), matured])
        keys, place = np.unique(due["key"], return_inverse=True)
        rows, found = self._rows.get(keys)

        for _, key, known, label in due[~found[place]].tolist():
            if label != UNKNOWN:
                self._early.setdefault(key, []).append((known, label))
        due["time"] = np.maximum(due["time"], rows["time"][place])
        self._verdicts.push(due[found[place] & (due["time"] >= before_s)])
        now = np.flatnonzero(found[place] & (due["time"] < before_s))
        # At one moment, verdicts go in the order in which they became known, and maturity last.
        ripe = due["label"][now] == UNKNOWN
        now = now[np.lexsort((due["known"][now], ripe, due["key"][now], due["time"][now]))]

        outcomes = np.empty(len(now), OUTCOME)
        outcomes = outcomes[: _apply(due[now], place[now], rows, outcomes)]
        self._rows.put(keys[found], rows[found])
        told = outcomes[outcomes["fraud"] & outcomes["told"] & (outcomes["version"] > 0)]
        self._fraud_delays.extend((told["known"] - told["time"]).tolist())
        return outcomes


def _rows_of(entries: Entries) -> Records:
    rows = np.zeros(len(entries), _ROW)
    rows["version"] = entries.versions()
    rows["time"], rows["merchant"] = entries.time, text_keys(entries.merchant)
    rows["alert"], rows["label"], rows["verdict_known"] = entries.alert, entries.label, -np.inf
    return rows


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _apply(due: Records, places: Ints, rows: Records, outcomes: Records) -> int:
    count = 0
    for i in range(len(due)):
        event, row = due[i], rows[places[i]]
        told = event.label != UNKNOWN
        if event.known < row.verdict_known or (row.settled and not told):
            continue
        fraud = (event.label if told else row.label) == FRAUD
        if not row.settled or fraud != row.label:
            out = outcomes[count]
            out.time, out.merchant, out.version = row.time, row.merchant, row.version
            out.alert, out.known, out.fraud = row.alert, event.time, fraud
            out.previous, out.first, out.told = row.label, not row.settled, told
            count += 1
        row.label, row.settled, row.verdict_known = fraud, True, event.known
    return count
