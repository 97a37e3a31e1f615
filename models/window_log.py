"""The state behind the windows: a log of recent transactions, linked by card."""

from collections import deque
from dataclasses import dataclass
from itertools import islice
from statistics import median

import numba
import numpy as np

from models.arrays import Ints, Matrix, Records
from models.window_blocks import BLOCK_DTYPE, GROUP_ROWS, build_blocks

PAGE_ROWS = 1024
CLOCK_PAGES = 5
KEPT_STEPS = 9
GROWTH = 1.05

# `back` is the distance to the card's previous row, or 0.
_LOGGED_DTYPE = np.dtype([("time", "f8"), ("back", "u4"), ("merchant", "u4"), ("amount", "f4")])
_CARD_DTYPE = np.dtype([("latest", "i8"), ("turn", "u1")])


def row_dtype(step_width: int) -> np.dtype[np.void]:
    """A transaction as the windows take it in, and as the state topic stores it."""
    return np.dtype(
        [("card", "<u8"), ("time", "<f8"), ("merchant", "<u4"), ("step", "<f4", (step_width,))]
    )


@dataclass(frozen=True)
class Linked:
    """Where a batch went in the log."""

    first: int
    """The place in `rows` of its first row."""
    oldest: Ints
    """The place in `rows` of the first row that was live as each arrived."""
    rings: Ints
    """The place in `steps` for each row's step."""


class WindowLog:
    """Rows numbered in order of arrival, of which `start` up to `end` are live.

    `rows[0]` is row number `base`. A row holds only what the windows add up. Whole steps are kept
    for each card's last few rows, in its ring of `KEPT_STEPS` places in `steps`.

    Rows expire a page at a time, by the median times of later pages. So what is live depends on
    neither where batches were cut nor stray times. With `keep_s` None, the log is one sequence
    and keeps its last page.
    """

    def __init__(
        self,
        step_width: int,
        keep_s: float | None,
        start: int = 0,
        amount_column: int | None = None,
    ) -> None:
        if start % PAGE_ROWS:
            raise ValueError(f"A log starts at a multiple of {PAGE_ROWS}, not at {start}.")
        self.start = self.end = self.base = start
        self.rows: Records = np.zeros(0, _LOGGED_DTYPE)
        self.blocks: Records = np.zeros(0, BLOCK_DTYPE)
        self.steps: Matrix = np.zeros((0, step_width), np.float32)
        self._keep_s, self._amount_column = keep_s, amount_column
        self._slots: dict[int, int] = {}
        self._cards: Records = np.zeros(0, _CARD_DTYPE)
        self._page_times: deque[float] = deque()

    def append(self, new: Records, *, expire: bool = True) -> None:
        """Add rows, as a restore does."""
        self.keep_steps(self.link(new, expire=expire), new["step"])

    def link(self, new: Records, *, expire: bool = True) -> Linked:
        """Add rows, but leave their cards' earlier steps in place until `keep_steps`."""
        self._make_room(len(new))
        first, self.end = self.end, self.end + len(new)
        place = first - self.base
        added = self.rows[place : place + len(new)]
        added["time"], added["merchant"] = new["time"], new["merchant"]
        column = self._amount_column
        added["amount"] = np.nan if column is None else new["step"][:, column]

        keys = np.ones(len(new), np.uint64) if self._keep_s is None else new["card"].copy()
        slots = self._find_slots(keys)
        rings = _link(added, first, self.start, keys, slots, self._cards)
        if self._keep_s is not None:
            build_blocks(self.rows, self.blocks, self.base, place, place + len(new))
        return Linked(place, self._turn_pages(first, expire) - self.base, rings)

    def keep_steps(self, linked: Linked, steps: Matrix) -> None:
        _scatter(np.array(steps, order="C"), linked.rings, self.steps)

    def _find_slots(self, keys: Records) -> Ints:
        slots, known = self._slots, len(self._slots)
        if self._keep_s is None:
            found = np.full(len(keys), slots.setdefault(1, 0))
        else:
            found = np.array([slots.setdefault(key, len(slots)) for key in keys.tolist()], np.int64)
        if len(slots) > len(self._cards):
            self._resize_cards()
        self._cards["latest"][known : len(slots)] = -1
        return found

    def _turn_pages(self, first: int, expire: bool) -> Ints:
        """Close each page that the rows from `first` on filled. Returns `start` as each arrived."""
        oldest = np.empty(self.end - first, np.int64)
        done = 0
        for page_end in range(first - first % PAGE_ROWS + PAGE_ROWS, self.end + 1, PAGE_ROWS):
            oldest[done : page_end - first] = self.start
            done = page_end - first
            page = self.rows[page_end - PAGE_ROWS - self.base : page_end - self.base]
            self._page_times.append(float(np.median(page["time"])))
            while expire and self._first_page_is_spent():
                self._page_times.popleft()
                self.start += PAGE_ROWS
        oldest[done:] = self.start
        return oldest

    def _first_page_is_spent(self) -> bool:
        times = self._page_times
        if self._keep_s is None:
            return len(times) > 1
        if len(times) <= CLOCK_PAGES:
            return False
        now = median(islice(reversed(times), CLOCK_PAGES))
        return median(islice(times, 1, 1 + CLOCK_PAGES)) < now - self._keep_s

    def _make_room(self, count: int) -> None:
        if self.end - self.base + count <= len(self.rows):
            return
        if gone := self.start - self.base:
            _shift(self.rows, gone)
            _shift(self.blocks, gone // GROUP_ROWS)
            self.base = self.start
            self._drop_idle_cards()
        # Resizing in place spares holding the old and the new array at once.
        pages = int((self.end - self.base + count) * GROWTH) // PAGE_ROWS + 4
        self.rows.resize(pages * PAGE_ROWS, refcheck=False)
        self.blocks.resize(pages * PAGE_ROWS // GROUP_ROWS, refcheck=False)

    def _drop_idle_cards(self) -> None:
        count = len(self._slots)
        active = np.flatnonzero(self._cards["latest"][:count] >= self.start)
        if len(active) * GROWTH >= count:
            return
        keys = np.fromiter(self._slots, np.uint64, count)[active]
        self._slots = dict(zip(keys.tolist(), range(len(keys)), strict=True))
        self._cards = self._cards[active]
        self.steps = self.steps[(active[:, None] * KEPT_STEPS + np.arange(KEPT_STEPS)).ravel()]

    def _resize_cards(self) -> None:
        size = int(len(self._slots) * GROWTH) + 64
        self._cards.resize(size, refcheck=False)
        self.steps.resize((size * KEPT_STEPS, self.steps.shape[1]), refcheck=False)


def _shift(records: Records, count: int) -> None:
    """Drop the first records. As plain bytes, numpy moves the rest with no second copy."""
    raw = records.view(np.uint8)
    kept = raw[count * records.itemsize :]
    raw[: len(kept)] = kept


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _link(
    added: Records, first: int, start: int, keys: Records, slots: Ints, cards: Records
) -> Ints:
    rings = np.empty(len(added), np.int64)
    for i in range(len(added)):
        card = cards[slots[i]]
        # Only live rows are linked, so a distance is less than the length of the log.
        added[i].back = first + i - card.latest if keys[i] and card.latest >= start else 0
        card.latest, card.turn = first + i, (card.turn + 1) % KEPT_STEPS
        rings[i] = slots[i] * KEPT_STEPS + card.turn
    return rings


@numba.njit(cache=True, nogil=True)  # type: ignore[untyped-decorator]
def _scatter(steps: Matrix, places: Ints, into: Matrix) -> None:
    """`into[places] = steps`, where the last of a repeated place is sure to win."""
    for i in range(len(places)):
        for column in range(steps.shape[1]):
            into[places[i], column] = steps[i, column]
