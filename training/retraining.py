"""The trainer's step: fit a challenger, put it through the gate, and act on the result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from models.arrays import Floats
from models.errors import UserError
from models.journal import EventKind
from models.store import Store
from models.version import Version
from training import gate
from training.examples import Examples
from training.policy import Policy
from training.recipe import Recipe
from training.versions import build_version

MIN_GATE_GENUINE = 500
MAX_EMPHASIS = 8.0
RECENT_SHARE = 0.25
"""Frauds since the shift are emphasised until they weigh this much against the older ones."""


@dataclass(frozen=True)
class Occasion:
    """Why a retraining runs. `since_s` is when the shift began, if one did."""

    time_s: float
    reason: str
    since_s: float | None = None
    requests: Sequence[str] = ()
    injected_drift: bool = False


class TooFewLabels(UserError):
    pass


def challenge(
    champion: Version, examples: Examples, since_s: float | None, policy: Policy
) -> Version:
    """A challenger with its evidence. One that passed is refitted with the gate's rows too."""
    manifest = champion.manifest
    new = examples.time[examples.fraud & (examples.time > manifest.data.last_s)]
    if len(new) < policy.min_new_frauds:
        if manifest.schema.time is None:
            raise TooFewLabels(
                "with no time column, nothing tells which rows are new. Run `fraudstream train` "
                "on a newer file"
            )
        raise TooFewLabels(
            f"too few new labels: {len(new)} of the {policy.min_new_frauds} mature frauds that "
            f"it takes, since {champion.name}'s data ends"
        )
    since_s = new[0] if since_s is None else since_s
    earlier = examples.time <= _cut_s(examples, new, since_s, manifest.data.last_s, policy)

    def fitted(rows: Examples) -> Version:
        return build_version(
            msgspec.convert(manifest.recipe, Recipe),
            _emphasised(rows, since_s),
            seed=manifest.seed,
            label_delay_s=manifest.label_delay_s,
            rule=policy.threshold,
        )

    challenger = fitted(examples[earlier])
    evidence = gate.judge(champion, challenger, examples[~earlier])
    version = fitted(examples) if evidence.passed else challenger
    return replace(version, manifest=msgspec.structs.replace(version.manifest, evidence=evidence))


def retrain(
    store: Store, champion: Version, examples: Examples, why: Occasion, policy: Policy
) -> None:
    """Run a retraining to its end. The last event that it records answers the requests."""
    time = champion.manifest.schema.format_time(why.time_s)

    def record(event: EventKind, model: str | None, reason: str, *, last: bool = True) -> None:
        store.journal.record(time, event, model, reason, "trainer", why.requests if last else ())

    try:
        version = challenge(champion, examples, why.since_s, policy)
    except TooFewLabels as error:
        return record("skipped", None, f"{why.reason}: {error}")
    injected = why.injected_drift or champion.manifest.injected_drift
    manifest = msgspec.structs.replace(version.manifest, injected_drift=injected)
    name = store.add(manifest, version.model.files)
    assert manifest.evidence
    result = gate.summary(manifest.evidence)
    if manifest.evidence.passed and (policy.promotion == "manual" or _rolled_back(store, why)):
        return record(
            "trained", name, f"{result}. It waits for `fraudstream models promote {name}`"
        )
    record("trained", name, why.reason, last=False)
    if not manifest.evidence.passed:
        return record("rejected", name, f"{result}. {champion.name} serves on")
    if not store.promote_over(champion.name, name, result, why.time_s, why.requests):
        record("skipped", name, f"{result}, but a person pinned or replaced {champion.name}")
    return None


def _rolled_back(store: Store, why: Occasion) -> bool:
    """Whether a person has undone an earlier answer to this same shift."""
    swaps = [e for e in store.journal.events()[0] if e.event in ("promoted", "rolled_back")]
    if why.since_s is None or len(swaps) < 2 or swaps[-1].event != "rolled_back":
        return False
    undone = swaps[-2].model
    return undone in store.names() and store.manifest(undone).data.last_s >= why.since_s


def _cut_s(
    examples: Examples, new: Floats, since_s: float, fitted_s: float, policy: Policy
) -> float:
    """The challenger learns up to this time and is judged after it. `new` are new frauds' times."""
    genuine = examples.time[~examples.fraud & (examples.time > fitted_s)]
    if len(genuine) < MIN_GATE_GENUINE:
        raise TooFewLabels(
            f"too few new labels: {len(genuine)} of the {MIN_GATE_GENUINE} mature genuine "
            "transactions that it takes"
        )
    # The frauds since the shift are shared out, some to learn from and some to judge by.
    fresh = new[-max(int((new >= since_s).sum()), policy.min_new_frauds) :]
    judged = max(len(fresh) // 3, min(len(fresh) // 2, 5))
    # In a burst of frauds, any model would look good against the few genuine rows among them.
    gate_from_s = min(fresh[-judged], genuine[-MIN_GATE_GENUINE])
    return float(new[new < gate_from_s].max(initial=fitted_s))


def _emphasised(examples: Examples, since_s: float) -> Examples:
    recent = examples.fraud & (examples.time >= since_s)
    older = examples.fraud.sum() - recent.sum()
    weight = np.clip(RECENT_SHARE * older / max(recent.sum(), 1), 1, MAX_EMPHASIS)
    return replace(examples, emphasis=np.where(recent, weight, 1.0))
