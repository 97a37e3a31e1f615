"""How the loop behaves on day 2 of creditcard.csv, untouched and under invented drift.

python benchmarks/drift.py creditcard.csv [SCENARIO ...]
"""

import sys
import tempfile
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from fraudstream.context import Context
from fraudstream.install import install
from models.tokens import Tokens
from models.transactions import FRAUD
from replay.backtest import Backtest
from replay.drift import inject, plan_drifts
from replay.files import read
from replay.inference import resolve_schema
from replay.labels import Labelling
from training import gate
from training.examples import prepare
from training.first_version import train_on
from training.metrics import average_precision
from training.policy import Policy
from training.recipe import load_recipe
from training.versions import build_version

DAY_2, SHIFT = 86_400, 100_000
NEGATED = [f"V{n}" for n in (3, 4, 7, 9, 10, 11, 12, 14, 16, 17, 18)]
PATH = Path(sys.argv[1])
SCHEMA = resolve_schema(PATH, None)
DATA = read(PATH, SCHEMA, Tokens(b"no card numbers here"))
TIME = DATA.transactions.time


def permuted(seed):
    if seed is None:
        return DATA
    rows = DATA[np.random.default_rng(seed).permutation(len(DATA))]
    return replace(rows, transactions=replace(rows.transactions, time=TIME))


@cache
def first_version(seed, delay_s):
    recipe, rule = load_recipe("default"), Policy().threshold
    return train_on(
        SCHEMA, permuted(seed), recipe, until_s=DAY_2, seed=0, label_delay_s=delay_s, rule=rule
    )


def backtest(data, *, seed=None, delay_s=0.0, fraud_only=False, retrain=True):
    rest = data[int(TIME.searchsorted(DAY_2)) :]
    with tempfile.TemporaryDirectory() as folder:
        context = Context(Path(folder))
        install(context, *first_version(seed, delay_s), "day 1")
        labelling, policy = Labelling(delay_s, fraud_only), Policy(retrain_on_drift=retrain)
        loop = Backtest(context.store, context.ledger(SCHEMA), labelling, policy)
        outcome = loop.run(rest, lambda _: None, periods=1)
        return rest, outcome, context.store.journal.events()[0][2:]


def negated():
    numeric = DATA.transactions.numeric.copy()
    columns = [SCHEMA.numeric.index(name) for name in NEGATED]
    numeric[np.ix_((DATA.label == FRAUD) & (TIME >= SHIFT), columns)] *= -1
    return replace(DATA, transactions=replace(DATA.transactions, numeric=numeric))


def drifted(text):
    return inject(plan_drifts([text], SCHEMA, [DATA], TIME[-1]), DATA)


def report(data, shift_s=DAY_2, **how):
    rest, outcome, changes = backtest(data, **how)
    times, fraud = rest.transactions.time, rest.label == FRAUD
    new = times[fraud & (times >= shift_s)]
    for event in outcome.events:
        labelled = int((new + how.get("delay_s", 0) <= event.time).sum())
        rows = int(((times >= shift_s) & (times <= event.time)).sum())
        names = ",".join(dict.fromkeys(signal.name for signal in event.signals))
        print(f"  {event.time:.0f} {event.kind} ({names}): {labelled} frauds, {rows} rows in")
    for change in changes:
        if change.event != "trained":
            print(f"  {change.time:.0f} {change.event} {change.model or ''}: {change.reason}")
    late = times > new[39] if shift_s > DAY_2 else times >= DAY_2
    served, frozen = (
        average_precision(fraud[late], scores.fused[late])
        for scores in (outcome.scores, outcome.frozen)
    )
    stretch = "after the 40th new fraud" if shift_s > DAY_2 else "on day 2"
    print(f"  PR-AUC {stretch}: served {served:.3f}, frozen {frozen:.3f}")


def quiet_seeds():
    for seed in range(10):
        counts = [
            len(backtest(permuted(seed), seed=seed, fraud_only=only, retrain=False)[1].events)
            for only in (False, True)
        ]
        print(f"  seed {seed}: {counts[0]} events, and {counts[1]} with fraud labels only")


def broken_features():
    for text in (
        f"{kind}:{name}" for kind in ("stuck", "scaled") for name in ("V14", "V23", "Amount")
    ):
        for start in (SHIFT, 140_000):
            data = drifted(f"{text}@{start}")
            unlabelled = replace(data, label=np.full_like(data.label, -1))
            rest, outcome, _ = backtest(
                unlabelled[: int(TIME.searchsorted(start)) + 8000], retrain=False
            )
            naming = [
                e.time
                for e in outcome.events
                if e.time >= start and text.partition(":")[2] in (s.name for s in e.signals)
            ]
            times = rest.transactions.time
            rows = int(((times >= start) & (times <= naming[0])).sum()) if naming else "no"
            print(f"  {text}@{start}: named after {rows} transactions")


def permuted_labels():
    """The gate on the negated stream, with and without the challenger's labels permuted."""
    champion = first_version(None, 0.0)[0].named("v1")
    examples = prepare(SCHEMA, negated(), 0.0)
    new = examples.time[examples.fraud & (examples.time >= SHIFT)]
    earlier = examples[examples.time <= new[19]]
    later = examples[(examples.time > new[19]) & (examples.time <= new[29])]
    for seed in (None, 0, 1, 2):
        fraud = (
            earlier.fraud
            if seed is None
            else np.random.default_rng(seed).permutation(earlier.fraud)
        )
        challenger = build_version(
            load_recipe("default"),
            replace(earlier, fraud=fraud),
            seed=0,
            label_delay_s=0.0,
            rule=Policy().threshold,
        )
        evidence = gate.judge(champion, challenger, later)
        labels = "true labels" if seed is None else f"permutation {seed}"
        print(
            f"  {labels}: {'passed' if evidence.passed else 'rejected'}; {gate.summary(evidence)}"
        )


SCENARIOS = {
    "permuted": quiet_seeds,
    "untouched": lambda: report(DATA),
    "untouched-fraud-only": lambda: report(DATA, fraud_only=True),
    "negated": lambda: report(negated(), SHIFT),
    "negated-fraud-only": lambda: report(negated(), SHIFT, fraud_only=True),
    "negated-1h": lambda: report(negated(), SHIFT, delay_s=3600.0),
    "broken": broken_features,
    "permuted-labels": permuted_labels,
}

for name in sys.argv[2:] or SCENARIOS:
    print(name)
    started = time.process_time()
    if name in SCENARIOS:
        SCENARIOS[name]()
    else:  # Any value of --drift.
        report(drifted(name), float(name.rpartition("@")[2]))
    print(f"  {time.process_time() - started:.0f} s of CPU", flush=True)
