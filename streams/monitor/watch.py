"""The monitor's step: decided transactions and verdicts in; drift events, requests and risk out.

It is a function of what the ledger holds and of the clock alone. So a restart replays the ledger,
and a backtest finds what the live monitor would.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from models.arrays import Records
from models.baseline import BLOCK_ROWS, Baseline
from models.manifest import Manifest
from models.risk import Tally
from models.transactions import text_keys
from streams.messages import MONITOR, DriftEvent, RetrainRequest
from streams.monitor.inputs import InputWatch
from streams.monitor.performance import PerformanceWatch, Retry
from streams.monitor.rise import Shift
from training.entries import Entries, Verdicts
from training.label_join import LabelJoin
from training.policy import Policy
from training.record_index import TimeQueue, joined
from training.warm_start import count_labels, count_outcomes

BASELINE_ROWS = 1_000_000


@dataclass
class Findings:
    risk: Records
    events: list[DriftEvent] = field(default_factory=list)
    requests: list[RetrainRequest] = field(default_factory=list)


class Watch:
    def __init__(
        self,
        champion: Manifest,
        history: Entries,
        policy: Policy,
        manifest: Callable[[str], Manifest],
    ) -> None:
        self._schema, self._policy = champion.schema, policy
        self._join = LabelJoin(history, champion.label_delay_s, policy)
        self._tally = Tally(self._schema)
        if self._schema.merchant:
            count_labels(self._tally, history, champion.label_delay_s)

        numbered = cache(lambda number: manifest(f"v{number}"))
        names = (*self._schema.numeric, *self._schema.categorical)
        usual = history.features[-BASELINE_ROWS:]
        baselines = {
            name: Baseline.of(usual[:, i], categorical=name in self._schema.categorical)
            for i, name in enumerate(names if len(usual) else ())
        }
        self._inputs = InputWatch(baselines, lambda number: numbered(number).score_baseline)
        self._performance = PerformanceWatch(lambda number: numbered(number).metrics)
        own = ("own", "f4", (len(baselines),))
        self._dtype = np.dtype(
            [("time", "f8"), ("key", "u8"), ("version", "u4"), ("score", "f8"), own]
        )
        self._waiting = TimeQueue(self._dtype)
        self._part_block = np.empty(0, self._dtype)
        self._period: float | None = None
        self.expired_before_s = -math.inf

    def take(self, entries: Entries) -> None:
        keys = text_keys(entries.id)
        fresh = self._join.add(entries, keys)
        rows = np.empty(len(entries), self._dtype)
        rows["time"], rows["score"], rows["version"] = (
            entries.time,
            entries.score,
            entries.versions(),
        )
        rows["key"], rows["own"] = keys, entries.features[:, : rows["own"].shape[1]]
        self._waiting.push(rows if fresh.all() else rows.compress(fresh))

    @property
    def waiting_verdicts(self) -> int:
        """How many are ahead of the clock."""
        return self._join.waiting_verdicts

    def hear(self, verdicts: Verdicts) -> None:
        self._join.hear(verdicts)

    def advance(self, clock_s: float) -> Findings:
        """What shows before the clock."""
        due = self._waiting.pop(clock_s)
        outcomes = self._join.advance(clock_s)
        found = [*self._watch_blocks(due), *self._performance.observe(outcomes)]
        findings = Findings(count_outcomes(self._tally, outcomes))
        at = self._schema.format_time
        for item in sorted(found, key=lambda item: item.time_s):
            time, since = at(item.time_s), at(item.since_s)
            reason = "quality has not recovered"
            if isinstance(item, Shift):
                action = "retraining requested" if self._policy.retrain_on_drift else "none"
                findings.events.append(DriftEvent(time, item.kind, since, item.signals, action))
                reason = f"{item.kind} drift in {item.signals[0].name}"
            if self._policy.retrain_on_drift:
                findings.requests.append(RetrainRequest(reason, None, MONITOR, time, since))
        findings.requests += self._scheduled(due)
        return findings

    def risk_snapshot(self) -> Records:
        return self._tally.snapshot()

    def _watch_blocks(self, due: Records) -> list[Shift | Retry]:
        rows = joined([self._part_block, due])
        whole = len(rows) - len(rows) % BLOCK_ROWS
        self._part_block = rows[whole:].copy()
        if not whole:
            return []
        # A whole block's first time is a clock that a stray time cannot move.
        self.expired_before_s = float(rows["time"][whole - BLOCK_ROWS]) - self._policy.retention_s
        self._join.forget(self.expired_before_s)
        return [*self._inputs.observe(rows[:whole].reshape(-1, BLOCK_ROWS))]

    def _scheduled(self, due: Records) -> list[RetrainRequest]:
        every_s = self._policy.retrain_every_s
        if not len(due) or math.isinf(every_s):
            return []
        first, last = (due["time"][[0, -1]] // every_s).tolist()
        previous = first if self._period is None else self._period
        self._period = max(previous, last)
        if last <= previous:
            return []
        return [
            RetrainRequest("scheduled", None, MONITOR, self._schema.format_time(last * every_s))
        ]
