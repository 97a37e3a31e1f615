"""Card windows as a skilled user would keep them: packed rows in the framework's state.

Only appending and expiring happen a record at a time. Features and models work on whole batches.
It takes each card's transactions to come in time order, as they do here.
"""

from datetime import datetime
from math import nan
from struct import Struct

import numpy as np
import orjson

from benchmarks.peers.plain_code import STEPS, Models

DAY_S = 86_400
TINY = 1e-9
ROW = np.dtype([("time", "f8"), ("amount", "f4"), ("gap", "f4")])
_pack, _time_at, _SIZE = Struct("dff").pack, Struct("d").unpack_from, ROW.itemsize


class Cards:
    def __init__(self, home, threads, chunk):
        self._models, self._chunk = Models(home, threads, chunk), chunk
        schema = self._models.schema
        self._time, self._amount, self._spans = schema["time"], schema["amount"], schema["spans_s"]
        past = np.load(home / "past.npz")
        rows = np.rec.fromarrays([past["time"], *past["rows"][:, :2].T], dtype=ROW)
        order = np.argsort(cards := past["card"], kind="stable")
        cards, starts = np.unique(cards[order], return_index=True)
        windows = (own.tobytes() for own in np.split(rows[order], starts[1:]))
        self._past = dict(zip(map(str.encode, cards.tolist()), windows, strict=True))

    def advance(self, card, window, value):
        """The message's id and time, and the card's next window. A new card's window is None."""
        message = orjson.loads(value)
        now = datetime.fromisoformat(message[self._time]).timestamp()
        if window is None:
            window = self._past.get(card, b"")
        start, end, expired = 0, len(window), now - self._spans[-1]
        while start < end and _time_at(window, start)[0] <= expired:
            start += _SIZE
        gap = now - _time_at(window, end - _SIZE)[0] if start < end else nan
        window = window[start:] + _pack(now, message[self._amount], gap)
        return message["id"], message[self._time], window

    def decide(self, advanced):
        ids, times, windows = zip(*advanced, strict=True)
        pieces = range(0, len(ids), self._chunk)
        described = [self._describe(windows[at : at + self._chunk]) for at in pieces]
        matrix = np.concatenate([own for own, _ in described])
        return self._models.decide(
            ids, times, matrix, lambda at, _: described[at // self._chunk][1]
        )

    def _describe(self, windows):
        """The rows of the features' matrix, and the network's inputs."""
        rows, count = np.frombuffer(b"".join(windows), ROW), len(windows)
        sizes = np.fromiter(map(len, windows), np.int64, count) // _SIZE
        ends = sizes.cumsum()
        starts, last = ends - sizes, ends - 1
        now, narrow = rows["time"][last], np.ascontiguousarray(rows["amount"])
        amounts = narrow.astype(np.float64)
        amount = amounts[last]
        # With each window's times moved past those of the one before, one search serves them all.
        shifts = np.arange(count) * 2.0**32
        shifted = rows["time"] + np.repeat(shifts, sizes)
        firsts = [shifted.searchsorted(now + shifts - span, "right") for span in self._spans]

        def reduced(ufunc, values, first):
            """Over the earlier rows from `first` on. Where there is none, it means nothing."""
            return ufunc.reduceat(values, np.column_stack([first, last]).ravel())[::2]

        columns = [amount, rows["gap"][last], now % DAY_S / 3600, (now // DAY_S + 3) % 7]
        for first in firsts:
            before = np.where(first < last, reduced(np.add, amounts, first), 0)
            columns += [ends - first, before + amount, (before + amount) / (ends - first)]

        earlier, each = sizes - 1, np.arange(count)
        ordered = np.full((count, sizes.max()), np.inf, np.float32)
        ordered[np.arange(sizes.max()) < sizes[:, None]] = narrow
        ordered[each, earlier] = np.inf
        ordered.sort()
        usual = (ordered[each, (earlier - 1) // 2] + ordered[each, earlier // 2].astype(float)) / 2
        usual[(earlier == 0) | (usual <= TINY)] = nan
        with np.errstate(invalid="ignore", divide="ignore"):
            mean = before / earlier
            squares = reduced(np.add, (amounts - np.repeat(mean, sizes)) ** 2, starts)
            spread = np.sqrt(squares / earlier)
            z_score = np.where(spread > TINY, (amount - mean) / spread, nan)
        peak = np.where(firsts[1] < last, reduced(np.maximum, narrow, firsts[1]), nan)
        columns += [amount / usual, z_score, peak / usual, np.full(count, nan)]

        places = last[:, None] + np.arange(1 - STEPS, 1)
        steps = rows.view(np.float32).reshape(-1, 4).take(places.ravel(), 0, mode="clip")[:, 2:]
        steps[(places < starts[:, None]).ravel()] = nan
        sequences = np.arange(count * STEPS, dtype=np.int32).reshape(count, STEPS)
        inputs = {"steps": np.ascontiguousarray(steps), "sequences": sequences}
        return np.array(columns, np.float32).T, inputs
