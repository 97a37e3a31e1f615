"""The whole loop in event time, with no broker: the services' own steps, called in turn."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from models.arrays import Texts
from models.features import extract
from models.model import Scores
from models.risk import Risk, Tally
from models.store import Store
from models.transactions import Dataset
from models.version import Version
from models.windows import Windows
from replay.labels import Labelling
from streams.messages import DriftEvent
from streams.monitor.watch import Watch
from streams.trainer import occasion
from training.entries import Entries, Verdicts
from training.examples import Examples
from training.fit import fit
from training.ledger import Ledger
from training.policy import Policy
from training.recipe import Recipe
from training.retraining import retrain
from training.settled import settled_examples
from training.warm_start import count_labels, earlier_rows

STEP_ROWS = 250
"""Training takes no event time: a new version serves from the next step on."""
PERIODS = 4


@dataclass(frozen=True)
class Outcome:
    """`frozen` and `periodic` are the scores of the first version, and of plain refitting."""

    scores: Scores
    model: Texts
    events: list[DriftEvent]
    frozen: Scores
    periodic: Scores


class Backtest:
    """`store` and `ledger` are a scratch home's, which holds the first version and its history."""

    def __init__(self, store: Store, ledger: Ledger, labelling: Labelling, policy: Policy) -> None:
        self._store, self._ledger, self._labelling, self._policy = store, ledger, labelling, policy
        self._first = self._champion = Version.load(store, store.champion().name)
        self._history = ledger.history()
        self._entries: list[Entries] = []
        self._verdicts: list[Verdicts] = []

    def run(
        self, dataset: Dataset, progress: Callable[[int], None], periods: int = PERIODS
    ) -> Outcome:
        first, schema, times = self._first.manifest, self._ledger.schema, dataset.transactions.time
        windows, risk = Windows(schema), Risk(schema)
        windows.log.append(earlier_rows(self._ledger, times[0]))
        if schema.merchant:
            risk.add(count_labels(Tally(schema), self._history, first.label_delay_s))
        watch = Watch(first, self._history, self._policy, self._store.manifest)
        refits = np.linspace(times[0], times[-1], periods + 1)[1:-1].tolist()
        periodic_model = self._first.model
        events, served, frozen, periodic = [], [], [], []

        for start in range(0, len(dataset), STEP_ROWS):
            step, end = dataset[start : start + STEP_ROWS], start + STEP_ROWS
            features, _ = extract(step.transactions, windows, risk)
            scored = {
                m: m.score(features)
                for m in {self._champion.model, self._first.model, periodic_model}
            }
            served.append(scores := scored[self._champion.model])
            frozen.append(scored[self._first.model])
            periodic.append(scored[periodic_model])
            self._entries.append(
                Entries.decided(
                    schema,
                    step.transactions,
                    features.matrix,
                    scores.fused,
                    scores.alert,
                    self._champion.name,
                )
            )
            self._verdicts.append(self._labelling.verdicts(step))

            watch.take(self._entries[-1])
            watch.hear(self._verdicts[-1])
            clock_s = times[end] if end < len(times) else math.nextafter(times[-1], math.inf)
            findings = watch.advance(clock_s)
            risk.add(findings.risk)
            events += findings.events
            if findings.requests:
                why = occasion(schema, findings.requests, clock_s)
                why = replace(why, injected_drift=self._ledger.has_injected_drift())
                retrain(
                    self._store,
                    self._champion,
                    self._examples(self._champion, why.time_s),
                    why,
                    self._policy,
                )
                self._champion = Version.load(self._store, self._store.champion().name)
            if refits and refits[0] < clock_s and end < len(times):
                refits = [time_s for time_s in refits if time_s >= clock_s]
                recipe, examples = (
                    msgspec.convert(first.recipe, Recipe),
                    self._examples(self._first, clock_s),
                )
                periodic_model = fit(
                    recipe, examples, seed=first.seed, rule=self._policy.threshold
                ).model
            progress(min(end, len(dataset)))
        model = np.concatenate([entries.model for entries in self._entries])
        return Outcome(
            Scores.concat(served), model, events, Scores.concat(frozen), Scores.concat(periodic)
        )

    def _examples(self, champion: Version, now_s: float) -> Examples:
        self._entries = [Entries.concat(self._entries)]
        self._verdicts = [Verdicts.concat(self._verdicts)]
        return settled_examples(
            champion.manifest,
            self._history,
            lambda: self._entries,
            self._verdicts,
            now_s,
            self._policy,
        )
