"""Merchant risk against a naive pandas reference."""

import numpy as np
import pandas as pd
import pytest

from models.durations import DAY_S
from models.features import feature_names
from models.risk import RISK_DTYPE, Risk, Tally, risk_names
from models.schema import Schema
from models.transactions import UNKNOWN, Dataset, Transactions, text_keys
from training.examples import prepare

SCHEMA = Schema(numeric=("amount",), merchant="merchant", time="time")
RATES = slice(0, 3)


def verdicts(seed, delay_s, count=3000, jitter_s=0.0):
    """In order of known time, with ties, a hot merchant and missing ones."""
    random = np.random.default_rng(seed)
    time = np.sort(random.integers(0, 60 * 8, count)) * DAY_S / 8
    name = (random.zipf(1.4, count) % 50).astype(str).astype(object)
    name[name == "3"] = ""
    frame = pd.DataFrame(
        {
            "name": name,
            "merchant": text_keys(name),
            "time": time,
            "known": time + delay_s + jitter_s * random.random(count),
            "fraud": random.random(count) < 0.5,
        }
    )
    return frame.sort_values("known", kind="stable", ignore_index=True)


def arguments(frame):
    return (frame[name].to_numpy() for name in ("merchant", "time", "known", "fraud"))


def reference(frame, merchant, now):
    seen = frame[(frame.merchant == merchant) & (frame.known < now)]
    if not merchant:
        return [np.nan] * 7
    weights = [0.5 ** ((now - seen.time) / half_life) for half_life in (DAY_S, 30 * DAY_S)]
    rates = [w[seen.fraud].sum() / w.sum() if len(seen) else np.nan for w in weights]
    run = seen[seen.fraud[::-1].cummin()[::-1].astype(bool)]
    times = [run.time.min(), seen.time[seen.fraud].max(), seen.time[~seen.fraud].max()]
    return [weights[1].sum(), *rates, len(run), *(now - time for time in times)]


def risk_of(*parts):
    risk = Risk(SCHEMA)
    for records in parts:
        risk.add(records)
    return risk


def assert_equals_reference(found, frame, asked, columns=slice(None)):
    rows = zip(asked.merchant, asked.time, strict=True)
    expected = np.array([reference(frame, merchant, time) for merchant, time in rows])
    np.testing.assert_allclose(found[:, columns], expected[:, columns], rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("delay_s", [0, 7 * DAY_S])
@pytest.mark.parametrize("card", [None, "card"])
def test_examples_see_only_labels_known_strictly_earlier(delay_s, card):
    frame = verdicts(0, delay_s)
    schema = Schema(numeric=("amount",), merchant="merchant", time="time", card=card)
    label = frame.fraud.to_numpy(np.int8, copy=True)
    label[::7] = UNKNOWN
    names, amount = frame.name.to_numpy(object), np.ones((len(frame), 1))
    batch = Transactions(names, frame.time.to_numpy(), names, names, amount, amount[:, :0])
    examples = prepare(schema, Dataset(batch, label, np.arange(len(frame))), delay_s)
    columns = [feature_names(schema).index(name) for name in risk_names(schema)]
    found = examples.features.matrix[::23, columns]
    assert_equals_reference(found, frame[label != UNKNOWN], frame[::23])


@pytest.mark.parametrize("seed", range(10))
def test_cuts_restarts_repeats_and_the_order_of_records_change_nothing(seed):
    frame, random = (
        verdicts(seed, DAY_S, jitter_s=seed % 2 * 9 * DAY_S),
        np.random.default_rng(seed),
    )
    whole = Tally(SCHEMA).update(*arguments(frame))
    tally, parts = Tally(SCHEMA), []
    for rows in np.split(frame.index.to_numpy(), np.sort(random.integers(0, len(frame), 100))):
        if random.random() < 0.2:
            tally = Tally(SCHEMA, np.frombuffer(tally.snapshot().tobytes(), RISK_DTYPE))
        parts.append(tally.update(*arguments(frame.loc[rows])))
    assert np.concatenate(parts).tobytes() == whole.tobytes()
    assert len(Tally(SCHEMA, whole).snapshot()) == frame.merchant.nunique() - 1
    assert (np.sort(Tally(SCHEMA, whole).snapshot()) == np.sort(tally.snapshot())).all()

    repeated = [*parts, *parts[::3]]
    risk = risk_of(*(repeated[i] for i in random.permutation(len(repeated))))
    asked = frame.merchant.to_numpy(), frame.time.to_numpy()
    np.testing.assert_array_equal(risk.at(*asked), risk_of(whole).at(*asked))


def test_rates_are_exact_for_verdicts_out_of_order_and_corrected():
    frame = verdicts(0, 0, jitter_s=20 * DAY_S)
    wrong = frame.index % 5 == 0
    tally = Tally(SCHEMA)
    first = tally.update(*arguments(frame.assign(fraud=frame.fraud ^ wrong)))
    risk = risk_of(first, tally.correct(*arguments(frame[wrong].assign(known=90 * DAY_S))))
    for now, known in ((90, frame.assign(fraud=frame.fraud ^ wrong)), (91, frame)):
        asked = frame.drop_duplicates("merchant").assign(time=now * DAY_S)
        assert_equals_reference(risk.at(asked.merchant, asked.time), known, asked, RATES)


@pytest.mark.parametrize(
    ("story", "run", "start"),
    [
        ("g1 f2 f3", 2, 2),
        ("f2 f3 g1", 2, 2),  # an older transaction's verdict ends no run
        ("g2 f3 f1", 1, 3),  # nor does it join one
        ("f1 f3 g2", 1, 3),
        ("f1 f2 g3", 0, np.nan),
        ("g1 g2 g3 F3 F2", 2, 2),  # capitals are corrections
        ("g1 f2 G2", 0, np.nan),
    ],
)
def test_a_run_follows_the_transactions_order_not_the_verdicts(story, run, start):
    tally = Tally(SCHEMA)
    for kind, time in story.split():
        count = tally.correct if kind.isupper() else tally.update
        count([1], [float(time)], [5.0], [kind in "fF"])
    found = dict(zip(risk_names(SCHEMA), risk_of(tally.snapshot()).at([1], [10.0])[0], strict=True))
    assert found["merchant_fraud_run"] == run
    np.testing.assert_equal(found["merchant_fraud_run_age"], 10 - start)


def test_a_verdict_dated_before_its_transaction_stays_hidden_from_it():
    risk = risk_of(Tally(SCHEMA).update([1], [100.0], [50.0], [True]))
    assert risk.at([1, 1], [100.0, 101.0])[:, 0].tolist() == pytest.approx([0, 1])


def test_forgetting_bounds_memory_and_changes_nothing_from_then_on():
    frame = verdicts(0, 2 * DAY_S, count=20_000)
    records = Tally(SCHEMA).update(*arguments(frame))
    whole, risk = risk_of(records), Risk(SCHEMA)
    for part in np.array_split(records, 200):
        now = part["time"][-1] - DAY_S
        risk.add(part)
        risk.forget(now)
        asked = np.unique(records["merchant"]), np.full(49, now)
        np.testing.assert_array_equal(risk.at(*asked), whole.at(*asked))
        assert len(risk) < 500 < len(whole) / 10
