"""Labels joined to transactions in event time.

- An id counts once: its first transaction.
- A verdict takes effect when it became known, and never before its transaction.
- Of several verdicts, the one that became known last holds.
- A transaction with no verdict counts as genuine once it is mature, until a verdict says otherwise.
"""

import math
from collections.abc import Iterable

import numba
import numpy as np

from models.arrays import Flags, Ints, Records
from models.durations import DAY_S
from models.transactions import FRAUD, UNKNOWN, text_keys
from training.entries import Entries, Verdicts
from training.policy import Policy
from training.record_index import ABSENT, KeyIndex, Keys, TimeQueue, joined

HOUR_S = 3600.0
GRACE_S = 0.001
"""A verdict that is due at maturity comes first, however its time was rounded on the way."""
RECENT_FRAUDS = 200
_FACTS = [("time", "f8"), ("merchant", "u8"), ("version", "u4"), ("alert", "?")]
"""`version` is the number of the model version that decided, and 0 for history."""
_ROW = np.dtype([("key", "u8"), *_FACTS, ("label", "i1"), ("settled", "?"), ("known", "f8")])
_MATURING = np.dtype([("time", "f8"), ("key", "u8")])
_VERDICT = np.dtype([("time", "f8"), ("key", "u8"), ("known", "f8"), ("label", "i1")])
_MATURITY = np.dtype(
    [
        *((name, "f8") for name in ("age_s", "least_s", "most_s", "hour")),
        ("frauds", "i8"),
        ("delays_s", "f8", (RECENT_FRAUDS,)),
    ]
)
OUTCOME = np.dtype(
    [*_FACTS, ("known", "f8"), ("fraud", "?"), ("previous", "i1"), ("first", "?"), ("told", "?")]
)
"""A transaction's first label on the stream, or a change of it. `told` is false by maturity."""


class LabelJoin:
    def __init__(self, history: Entries, label_delay_s: float, policy: Policy) -> None:
        self._rows = KeyIndex(_ROW)
        self._verdicts, self._maturing = TimeQueue(_VERDICT), TimeQueue(_MATURING)
        self._early: dict[int, list[tuple[float, int]]] = {}
        """Verdicts whose transaction has not come."""
        self._swept_day = -math.inf
        fixed_s = policy.maturity_s
        least_s, most_s = (
            (label_delay_s, policy.retention_s / 2) if fixed_s is None else [fixed_s] * 2
        )
        self._maturity = np.array([(least_s, least_s, most_s, -math.inf, 0, 0)], _MATURITY)

        rows = _rows_of(history, text_keys(history.id))
        _store(rows, self._rows.claim(rows["key"].copy()), self._rows.records)

    @property
    def maturity_s(self) -> float:
        """The setting, or else how long nine in ten frauds take to be told, or the label delay."""
        return float(self._maturity["age_s"][0])

    @property
    def waiting_verdicts(self) -> int:
        """How many are ahead of the clock."""
        return len(self._verdicts)

    def add(self, entries: Entries, keys: Keys | None = None) -> Flags:
        """Take in decided transactions. Returns which of them are the first with their id.

        `keys` are the ids' keys, if the caller has them.
        """
        keys = text_keys(entries.id) if keys is None else keys
        fresh: Flags = _store(_rows_of(entries, keys), self._rows.claim(keys), self._rows.records)
        keys, times = keys[fresh], entries.time[fresh]
        maturing = np.empty(len(keys), _MATURING)
        maturing["time"], maturing["key"] = times + GRACE_S, keys
        self._maturing.push(maturing)
        if self._early and not self._early.keys().isdisjoint(listed := keys.tolist()):
            waited = [
                (max(known, time), key, known, label)
                for key, time in zip(listed, times.tolist(), strict=True)
                for known, label in self._early.pop(key, ())
            ]
            self._verdicts.push(np.array(waited, _VERDICT))
        return fresh

    def hear(self, verdicts: Verdicts) -> None:
        due = np.empty(len(verdicts), _VERDICT)
        due["time"] = due["known"] = verdicts.time
        due["key"], due["label"] = text_keys(verdicts.id), verdicts.fraud
        self._verdicts.push(due)

    def advance(self, clock_s: float) -> Records:
        """The outcomes before the clock, in order."""
        parts = [np.empty(0, OUTCOME)]
        while min(self._verdicts.first_s, self._maturing.first_s + self.maturity_s) < clock_s:
            told = self._due_verdicts(clock_s)
            # The margin keeps rounding from leaving a row behind. What is not due goes back.
            ripe = self._maturing.pop(clock_s - self.maturity_s + 1 + abs(clock_s) / 1e12)
            outcomes = np.empty(len(told) + len(ripe), OUTCOME)
            heard, matured, count = _settle(
                (told, self._rows.find(told["key"].copy())),
                (ripe, self._rows.find(ripe["key"].copy())),
                self._maturing.first_s,
                float(clock_s),
                self._maturity,
                self._rows.records,
                outcomes,
            )
            self._verdicts.push(told[heard:])
            self._maturing.push(ripe[matured:])
            parts.append(outcomes[:count])
        return joined(parts)

    def settle(self, verdicts: Iterable[Verdicts], now_s: float) -> Records:
        """Hear all the verdicts, and give the outcomes up to and at the time."""
        for part in verdicts:
            self.hear(part)
        return self.advance(math.nextafter(now_s, math.inf))

    def counts(self, entries: Entries) -> Flags:
        """Which rows are, or are copies of, the one that counts for their id."""
        return self._look_up(entries)[1]

    def labels(self, entries: Entries) -> Ints:
        """The label that each row has now."""
        rows, same = self._look_up(entries)
        return np.where(same, rows["label"], entries.label).astype(np.int64)

    def forget(self, before_s: float) -> None:
        if (day := before_s // DAY_S) != self._swept_day:
            self._swept_day = day
            self._rows.forget(before_s)
            self._early = {key: v for key, v in self._early.items() if v[-1][0] >= before_s}

    def _look_up(self, entries: Entries) -> tuple[Records, Flags]:
        rows = self._rows.records.take(places := self._rows.find(text_keys(entries.id)))
        return rows, (places != ABSENT) & (rows["time"] == entries.time)

    def _due_verdicts(self, clock_s: float) -> Records:
        """Those whose transaction has come, none before it. At one moment, in order of knowing."""
        due = self._verdicts.pop(clock_s)
        places = self._rows.find(due["key"].copy())
        if (early := places == ABSENT).any():
            for _, key, known, label in due[early].tolist():
                self._early.setdefault(key, []).append((known, label))
            due, places = due.compress(~early), places[~early]
        due["time"] = np.maximum(due["time"], self._rows.records["time"][places])
        if (due["time"] != due["known"]).any():
            due = due.take(np.lexsort((due["known"], due["key"], due["time"])))
        return due


def _rows_of(entries: Entries, keys: Keys) -> Records:
    rows = np.zeros(len(entries), _ROW)
    rows["key"], rows["version"] = keys, entries.versions()
    rows["time"], rows["merchant"] = entries.time, text_keys(entries.merchant)
    rows["alert"], rows["label"], rows["known"] = entries.alert, entries.label, -np.inf
    return rows


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _store(new: Records, places: Ints, rows: Records) -> Flags:
    """A row takes the place of one from history, and of no other."""
    fresh = np.zeros(len(new), np.bool_)
    for i in range(len(new)):
        old = rows[places[i]]
        if old.version == 0:
            # A record that was only just claimed is all zeros.
            claimed = old.known == 0 and not old.settled
            trained_on = new[i].version > 0 and not claimed and old.time == new[i].time
            label = old.label if trained_on else new[i].label
            rows[places[i]] = new[i]
            rows[places[i]].label, fresh[i] = label, True
    return fresh


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _settle(
    verdicts: tuple[Records, Ints],
    maturing: tuple[Records, Ints],
    later_s: float,
    clock_s: float,
    maturities: Records,
    rows: Records,
    outcomes: Records,
) -> tuple[int, int, int]:
    """Apply verdicts and maturity in order of time. Returns how many of each, and of outcomes.

    It stops early if maturity falls so far that a row from `later_s` on, which it lacks, is due.
    """
    told, told_places = verdicts
    ripe, ripe_places = maturing
    maturity = maturities[0]
    heard = matured = count = 0
    while True:
        told_s = told[heard].time if heard < len(told) else np.inf
        ripe_s = (ripe[matured].time if matured < len(ripe) else later_s) + maturity.age_s
        now_s = min(told_s, ripe_s)
        if now_s >= clock_s:
            break
        # Maturity changes on the hour only, so that no result depends on the batches.
        hour = np.floor(max(now_s, -1e15) / HOUR_S)
        if hour != maturity.hour:
            maturity.hour, maturity.age_s = hour, _age_s(maturity)
            continue
        if ripe_s == now_s and matured == len(ripe):
            break
        is_told = told_s < ripe_s or (told_s == ripe_s and told[heard].key <= ripe[matured].key)
        if is_told:
            place, known_s, label = told_places[heard], told[heard].known, told[heard].label
            heard += 1
        else:
            place, known_s, label = ripe_places[matured], -np.inf, UNKNOWN
            matured += 1
        row = rows[place]
        if place == ABSENT or known_s < row.known or (row.settled and not is_told):
            continue
        fraud = (label if is_told else row.label) == FRAUD
        if not row.settled or fraud != row.label:
            out = outcomes[count]
            out.time, out.merchant, out.version = row.time, row.merchant, row.version
            out.alert, out.known, out.fraud = row.alert, now_s, fraud
            out.previous, out.first, out.told = row.label, not row.settled, is_told
            count += 1
            if fraud and is_told and row.version > 0:
                maturity.delays_s[maturity.frauds % RECENT_FRAUDS] = now_s - row.time
                maturity.frauds += 1
        row.label, row.settled, row.known = fraud, True, known_s
    return heard, matured, count


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _age_s(maturity: np.record) -> float:
    delays_s = np.sort(maturity.delays_s[: max(maturity.frauds, 1)])
    seen_s = delays_s[math.ceil((len(delays_s) - 1) * 0.9)]
    return float(max(maturity.least_s, min(round(seen_s, 3), maturity.most_s)))
