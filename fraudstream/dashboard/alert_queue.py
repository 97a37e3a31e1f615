"""The latest alerts, with what is known of their verdicts."""

import heapq
import time
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from threading import Lock
from typing import Any, Literal

import msgspec

SENT_HOLD_S = 60.0
MAX_ALERTS = 100_000


class Row(msgspec.Struct, gc=False):
    """What the queue searches and sorts by. The rest of an alert is parsed when it is shown."""

    id: str
    score: float
    amount: float | None
    card: str | None
    merchant: str | None
    rule: str | None = None


class Query(msgspec.Struct, frozen=True):
    show: Literal["all", "open", "fraud", "genuine"] = "all"
    order: Literal["newest", "score", "amount"] = "newest"
    search: str = ""
    page: int = 0


PAGE_ROWS = 50
_decoder = msgspec.json.Decoder(Row)


class AlertQueue:
    def __init__(self) -> None:
        self._lock = Lock()
        self._alerts: OrderedDict[str, tuple[Row, str, bytes]] = OrderedDict()
        self._known: dict[str, bool] = {}
        self._sent: dict[str, tuple[bool, float]] = {}
        """Verdicts from this dashboard that the ledger does not show yet."""

    def add(self, messages: Iterable[bytes]) -> None:
        with self._lock:
            for message in messages:
                with suppress(ValueError, RecursionError):  # Anyone may write to a topic.
                    row = _decoder.decode(message)
                    words = "\n".join(filter(None, (row.id, row.card, row.merchant, row.rule)))
                    self._alerts.setdefault(row.id, (row, words.casefold(), message))
            while len(self._alerts) > MAX_ALERTS:
                self._alerts.popitem(last=False)

    def ids(self) -> list[str]:
        with self._lock:
            return list(self._alerts)

    def learn(self, verdicts: dict[str, bool]) -> None:
        with self._lock:
            # After a while, a verdict that differs is a later one and not a stale one.
            since = time.monotonic() - SENT_HOLD_S
            self._sent = {
                id: (fraud, at)
                for id, (fraud, at) in self._sent.items()
                if id not in verdicts or (verdicts[id] != fraud and at > since)
            }
            self._known = verdicts | {id: fraud for id, (fraud, _) in self._sent.items()}

    def note_sent(self, id: str, fraud: bool) -> None:
        with self._lock:
            self._sent[id], self._known[id] = (fraud, time.monotonic()), fraud

    def verdict(self, id: str) -> str | None:
        return {True: "fraud", False: "genuine", None: None}[self._known.get(id)]

    def get(self, id: str) -> dict[str, Any] | None:
        if (found := self._alerts.get(id)) is None:
            return None
        return msgspec.json.decode(found[2], type=dict) | {"verdict": self.verdict(id)}

    def page(self, query: Query) -> dict[str, Any]:
        with self._lock:
            verdicts = [fraud for id, fraud in self._known.items() if id in self._alerts]
            counts = {"all": len(self._alerts), "open": len(self._alerts) - len(verdicts)}
            counts |= {"fraud": sum(verdicts), "genuine": len(verdicts) - sum(verdicts)}
            start = min(max(query.page, 0) * PAGE_ROWS, MAX_ALERTS)
            rows: Iterable[Row] = self._matching(query)
            if query.order != "newest":
                rows = heapq.nlargest(
                    start + PAGE_ROWS + 1, rows, key=lambda row: getattr(row, query.order) or 0
                )
            shown = [self.get(row.id) for row in islice(rows, start, start + PAGE_ROWS + 1)]
        return {"counts": counts, "alerts": shown[:PAGE_ROWS], "more": len(shown) > PAGE_ROWS}

    def _matching(self, query: Query) -> Iterator[Row]:
        search, known = query.search.strip().casefold(), self._known.get
        wanted = {"fraud": True, "genuine": False}.get(query.show)
        return (
            row
            for row, words, _ in reversed(self._alerts.values())
            if search in words and (query.show == "all" or known(row.id) is wanted)
        )
