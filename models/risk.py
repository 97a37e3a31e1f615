"""Merchant risk as a scorer sees it: what was known strictly before each transaction's time."""

import numba
import numpy as np

from models.arrays import Floats, Matrix, Records
from models.schema import Schema
from models.tally import RISK_DTYPE, Keys, Tally, half_lives_s

__all__ = ["RISK_DTYPE", "Risk", "Tally", "risk_names"]

_NAMES = (
    "merchant_verdicts",
    "merchant_fraud_rate_recent",
    "merchant_fraud_rate",
    "merchant_fraud_run",
    "merchant_fraud_run_age",
    "merchant_since_fraud",
    "merchant_since_genuine",
)
_VERDICTS, _RATES, _RUN, _AGES = 0, 1, 3, 4

# A risk record cut down to the features as they stood at its time.
_KNOWN_DTYPE = np.dtype(
    [("merchant", "u8"), ("time", "f8"), ("serial", "u8"), ("features", "f4", (len(_NAMES),))]
)


def risk_names(schema: Schema) -> tuple[str, ...]:
    return _NAMES if schema.merchant else ()


class Risk:
    """Risk records, which may come in any order and more than once.

    They lie in a few tiers, each sorted by merchant and time and under a quarter of the size of
    the one before. So adding and finding one take logarithmic time, however hot its merchant.
    """

    def __init__(self, schema: Schema) -> None:
        self._half_lives = half_lives_s(schema)
        self._tiers: list[Records] = []
        self._added = 0

    def __len__(self) -> int:
        return sum(len(tier) for tier in self._tiers)

    def add(self, records: Records) -> None:
        if not len(records):
            return
        order = np.lexsort((records["serial"], records["time"], records["merchant"]))
        tier: Records = np.empty(len(records), _KNOWN_DTYPE)
        _describe(records[order], self._half_lives, tier)
        while self._tiers and len(self._tiers[-1]) <= 4 * len(tier):
            tier = _merged(self._tiers.pop(), tier, -np.inf)
        self._tiers.append(tier)
        self._added += len(records)

    def forget(self, before: float) -> None:
        """Let go of what no transaction from this time on can see.

        It waits until a quarter of the records are new, so calling it for each batch is cheap.
        """
        if 4 * self._added <= len(self):
            return
        kept = np.empty(0, _KNOWN_DTYPE)
        while self._tiers:
            kept = _merged(self._tiers.pop(), kept, float(before))
        self._tiers, self._added = [kept], 0

    def at(self, merchant_keys: Keys, times: Floats) -> Matrix:
        """A row for each transaction, and a column for each of `risk_names`."""
        keys, times = np.array(merchant_keys, np.uint64), np.array(times, np.float64)
        found = np.zeros(len(keys), _KNOWN_DTYPE)
        for tier in self._tiers:
            _find(tier, keys, times, found)
        features = np.full((len(keys), len(_NAMES)), np.nan, np.float32)
        _age(found, keys, times, self._half_lives[1], features)
        return features


def _merged(one: Records, other: Records, before: float) -> Records:
    merged = np.empty(len(one) + len(other), _KNOWN_DTYPE)
    merged.resize(_merge(one, other, before, merged), refcheck=False)
    return merged


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _merge(one: Records, other: Records, before: float, merged: Records) -> int:
    """Merge two tiers, dropping each record that the next one hides. Returns how many stay."""
    i = j = count = 0
    while i < len(one) or j < len(other):
        if j == len(other) or (
            i < len(one)
            and (one[i].merchant, one[i].time, one[i].serial)
            <= (other[j].merchant, other[j].time, other[j].serial)
        ):
            risk, i = one[i], i + 1
        else:
            risk, j = other[j], j + 1
        if count and merged[count - 1].merchant == risk.merchant:
            count -= risk.time < before or risk.time == merged[count - 1].time
        merged[count] = risk
        count += 1
    return count


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _find(tier: Records, keys: Keys, times: Floats, found: Records) -> None:
    """Put each transaction's latest record into `found`, unless a later one is there."""
    for i in range(len(keys)):
        low, high = 0, len(tier)
        while low < high:
            middle = (low + high) // 2
            if (tier[middle].merchant, tier[middle].time) < (keys[i], times[i]):
                low = middle + 1
            else:
                high = middle
        if low and tier[low - 1].merchant == keys[i]:
            risk, best = tier[low - 1], found[i]
            if best.serial == 0 or (risk.time, risk.serial) > (best.time, best.serial):
                found[i] = risk


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _describe(records: Records, half_lives: Floats, tier: Records) -> None:
    for i in range(len(records)):
        risk, known, row = records[i], tier[i], tier[i].features
        known.merchant, known.time, known.serial = risk.merchant, risk.time, risk.serial
        newest = max(risk.last_fraud, risk.last_genuine)
        row[_VERDICTS] = risk.judged[1] * np.exp2((newest - risk.time) / half_lives[1])
        for h in range(len(half_lives)):
            row[_RATES + h] = risk.frauds[h] / risk.judged[h] if risk.judged[h] else np.nan
        row[_RUN] = risk.run
        for column, then in enumerate((risk.run_start, risk.last_fraud, risk.last_genuine), _AGES):
            row[column] = risk.time - then if then > -np.inf else np.nan


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _age(found: Records, keys: Keys, times: Floats, half_life: float, features: Matrix) -> None:
    """Bring each record's features forward to its transaction's time."""
    for i in range(len(keys)):
        if found[i].serial:
            passed = times[i] - found[i].time
            for column in range(features.shape[1]):
                features[i, column] = found[i].features[column] + (passed if column >= _AGES else 0)
            features[i, _VERDICTS] *= np.exp2(-passed / half_life)
        elif keys[i]:
            features[i, _VERDICTS] = features[i, _RUN] = 0
