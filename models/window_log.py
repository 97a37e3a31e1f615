"""The state behind the windows: a log of recent transactions, linked by card."""

from collections import deque

import numpy as np

from models.arrays import Ints, Records

PAGE_ROWS = 1024


def row_dtype(step_width: int) -> np.dtype[np.void]:
    """A transaction as the windows take it in, and as the state topic stores it."""
    return np.dtype(
        [("card", "<u8"), ("time", "<f8"), ("merchant", "<u4"), ("step", "<f4", (step_width,))]
    )


class WindowLog:
    """Rows numbered in order of arrival, of which `start` up to `end` are live.

    Rows expire a page at a time, by the median times of later pages. So what is live depends on
    neither where batches were cut nor a stray time. With `keep_s` None, the log is one sequence
    and keeps its last page.
    """

    def __init__(self, step_width: int, keep_s: float | None, start: int = 0) -> None:
        self.start = self.end = self.base = start
        # `back` is the distance to the card's previous row, or 0. `rows[0]` is row number `base`.
        self.rows: Records = np.zeros(
            4 * PAGE_ROWS,
            [("time", "f8"), ("back", "u4"), ("merchant", "u4"), ("step", "f4", (step_width,))],
        )
        self._keep_s = keep_s
        self._latest: dict[int, int] = {}
        self._page_times: deque[float] = deque()

    def append(self, new: Records, *, expire: bool = True) -> Ints:
        """Add rows. Returns the first row that was live as each arrived."""
        self._make_room(len(new))
        first, self.end = self.end, self.end + len(new)
        added = self.rows[first - self.base : self.end - self.base]
        for name in ("time", "merchant", "step"):
            added[name] = new[name]
        added["back"] = 1 if self._keep_s is None else self._link(new["card"].tolist(), first)

        oldest = np.empty(len(new), np.int64)
        done = 0
        for page_end in range(first - first % PAGE_ROWS + PAGE_ROWS, self.end + 1, PAGE_ROWS):
            oldest[done : page_end - first] = self.start
            done = page_end - first
            page = self.rows[page_end - PAGE_ROWS - self.base : page_end - self.base]
            self._page_times.append(float(np.median(page["time"])))
            if expire:
                self._expire()
        oldest[done:] = self.start
        return oldest

    def _link(self, cards: list[int], first: int) -> list[int]:
        latest, back = self._latest, []
        for number, card in enumerate(cards, first):
            back.append(number - latest.get(card, number))
            if card:
                latest[card] = number
        return back

    def _expire(self) -> None:
        times = self._page_times
        while len(times) > 1 and (self._keep_s is None or times[1] < times[-1] - self._keep_s):
            times.popleft()
            self.start += PAGE_ROWS

    def _make_room(self, count: int) -> None:
        if self.end - self.base + count <= len(self.rows):
            return
        if self.start > self.base:
            live = self.rows.view(np.uint8)
            size = self.rows.itemsize
            kept = live[(self.start - self.base) * size : (self.end - self.base) * size]
            live[: len(kept)] = kept
            self.base = self.start
            self._latest = {card: row for card, row in self._latest.items() if row >= self.start}
        # Resizing in place spares holding the old and the new array at once.
        self.rows.resize(int((self.end - self.base + count) * 1.2) + 4 * PAGE_ROWS, refcheck=False)
