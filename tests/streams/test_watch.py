from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from models.baseline import Baseline
from models.manifest import Quality
from models.schema import Schema
from streams.monitor.watch import Watch
from tests.ledger_rows import entries, verdicts
from training.policy import Policy

DAY_ROWS = 20_000
SHIFT = 30_000


def days(count, seed, start=0):
    """A column with a daily cycle, a plain one and a rare flag. One row in 200 is a fraud."""
    random, rows = np.random.default_rng(seed), np.arange(count * DAY_ROWS)
    time = (start + rows / DAY_ROWS) * 86400
    features = random.normal(size=(len(rows), 3))
    features[:, 0] += np.sin(time / 86400 * 2 * np.pi)
    features[:, 2] = features[:, 2] > 1.6
    fraud = rows % 200 == 0
    alert = fraud & (random.random(len(rows)) < 0.85)
    ids = rows + start * DAY_ROWS
    return entries(ids, time, features=features, score=random.random(len(rows)), alert=alert), fraud


HISTORY = replace(days(2, seed=99)[0], model=np.full(2 * DAY_ROWS, "", object))
CHAMPION = SimpleNamespace(
    schema=Schema(numeric=("cycle", "plain", "flag")),
    label_delay_s=0.0,
    metrics=Quality(0.9, 0.9, 0.85, 0.0002),
    score_baseline=Baseline.of(HISTORY.score),
)


def watched(rows, fraud, batch=5000, **policy):
    watch, events, requests = Watch(CHAMPION, HISTORY, Policy(**policy), lambda _: CHAMPION), [], []
    watch.hear(verdicts(*zip(rows.id[fraud], fraud[fraud], rows.time[fraud], strict=True)))
    for start in range(0, len(rows), batch):
        watch.take(part := rows[start : start + batch])
        findings = watch.advance(np.nextafter(part.time[-1], np.inf))
        events += findings.events
        requests += findings.requests
    return events, requests


def rows_until(rows, time):
    return int(rows.time.searchsorted(time, "right")) - SHIFT


@pytest.mark.parametrize("seed", range(3))
def test_the_daily_cycle_is_not_drift(seed):
    assert watched(*days(4, seed, start=2)) == ([], [])


@pytest.mark.parametrize(
    ("column", "change"),
    [(0, 0), (1, 0), (2, 0), (0, 100), (1, 100), (2, 100), (1, np.nan)],
)
def test_a_broken_feature_makes_one_event_that_names_it(column, change):
    rows, fraud = days(4, 0, start=2)
    rows.features[SHIFT:, column] *= change
    (event,), (request,) = watched(rows, fraud & False)
    assert event.kind == "inputs"
    assert {signal.name for signal in event.signals} == {CHAMPION.schema.numeric[column]}
    assert 0 < rows_until(rows, event.time) <= 5000
    assert abs(rows_until(rows, event.since)) <= 1000
    assert request.since == event.since


def test_a_feature_that_breaks_again_after_a_repair_is_named_again():
    rows, fraud = days(5, 0, start=2)
    rows.features[10_000:15_000, 1] = rows.features[70_000:, 1] = 0
    assert len(watched(rows, fraud)[0]) == 2


def test_a_shift_in_scores_alone_is_its_own_kind():
    rows, fraud = days(3, 0, start=2)
    rows.score[SHIFT:] **= 0.1
    assert [event.kind for event in watched(rows, fraud)[0]] == ["scores"]


def test_missed_frauds_make_one_event_that_asks_again_until_quality_recovers():
    rows, fraud = days(4, 0, start=2)
    rows.alert[SHIFT : SHIFT + 6000] = False
    (event,), requests = watched(rows, fraud)
    assert event.kind == "performance" and event.signals[0].name == "missed_frauds"
    assert rows_until(rows, event.time) <= 9 * 200
    assert len(requests) >= 3
    assert rows_until(rows, requests[-1].time) < 6000 + 20 * 200


def test_false_alerts_show_with_fraud_labels_only_but_not_with_no_labels():
    rows, fraud = days(3, 0, start=2)
    rows.alert[SHIFT + 1 :: 100] = True
    (event,), _ = watched(rows, fraud)
    assert event.signals[0].name == "false_alerts"
    assert watched(rows, fraud & False)[0] == []


def test_findings_do_not_depend_on_batches_or_on_rows_sent_twice():
    rows, fraud = days(3, 0, start=2)
    rows.alert[SHIFT:], rows.features[40_000:, 1] = False, 0
    expected = watched(rows, fraud)
    assert len(expected[0]) == 2
    assert watched(rows, fraud, batch=333) == expected
    twice = np.repeat(np.arange(len(rows)), 2)
    assert watched(rows[twice], fraud[twice], batch=4000) == expected


def test_a_schedule_asks_once_a_period():
    _, requests = watched(*days(4, 0, start=2), retrain_every="1d")
    assert [request.time / 86400 for request in requests] == [3, 4, 5]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("count", [400, 5000])
def test_a_small_history_raises_no_event_on_steady_data(seed, count):
    random = np.random.default_rng(seed)
    values = np.column_stack([random.normal(size=30_000), random.zipf(1.3, 30_000)])
    rows = entries(range(30_000), np.arange(30_000), features=values, score=random.random(30_000))
    schema = Schema(numeric=("plain",), categorical=("long_tail",))
    champion = SimpleNamespace(**vars(CHAMPION) | {"schema": schema})
    watch = Watch(champion, rows[:count], Policy(), lambda _: champion)
    watch.take(rows[count:])
    assert watch.advance(1e6).events == []


def test_with_no_history_only_scores_and_performance_are_watched():
    rows, _ = days(1, 0, start=2)
    rows.features[:] = np.nan
    watch = Watch(CHAMPION, HISTORY[:0], Policy(), lambda _: CHAMPION)
    watch.take(rows)
    assert watch.advance(np.inf).events == []
