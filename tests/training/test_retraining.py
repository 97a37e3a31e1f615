from dataclasses import replace

import numpy as np
import pytest

from models.features import with_sequences
from models.schema import Schema
from models.store import Store
from models.version import Version
from tests.homes import QUICK
from training import gate
from training.examples import Examples
from training.metrics import average_precision
from training.policy import Policy
from training.recipe import load_recipe
from training.retraining import Occasion, challenge, retrain
from training.thresholds import ThresholdRule
from training.versions import build_version

SCHEMA = Schema(numeric=tuple("abcde"), time="t")
SHIFT = 8000


def stream(seed, count=12_000):
    """Frauds stand out upwards in three columns, and from SHIFT on downwards."""
    random = np.random.default_rng(seed)
    time, fraud = np.arange(float(count)), np.arange(count) % 100 == 50
    matrix = random.normal(size=(count, 6)).astype(np.float32)
    matrix[fraud, :3] += np.where(time[fraud] < SHIFT, 3, -3)[:, None]
    features = with_sequences(SCHEMA, np.full(count, "", object), time, matrix)
    return Examples(SCHEMA, features, fraud, time, np.ones(count), np.ones(count))


def fitted(examples, rule=None):
    recipe = load_recipe(str(QUICK))
    return build_version(recipe, examples, seed=0, label_delay_s=0, rule=rule or ThresholdRule())


EXAMPLES = stream(0)


@pytest.fixture(scope="module")
def champion():
    return fitted(EXAMPLES[:SHIFT]).named("v1")


@pytest.fixture
def store(tmp_path, champion):
    store = Store(tmp_path)
    store.promote(store.add(champion.manifest, champion.model.files), "first", "test")
    return store


def outcome(store, champion, rows=10_000, **policy):
    retrain(
        store, champion, EXAMPLES[:rows], Occasion(rows, "test", SHIFT, ["r"]), Policy(**policy)
    )
    last = store.journal.events()[0][-1]
    assert last.requests == ("r",)
    return last


def test_twenty_frauds_teach_a_new_pattern_and_the_old_is_kept(store, champion):
    assert outcome(store, champion).event == "promoted"
    version, unseen = Version.load(store, store.active().model), stream(1)
    evidence = version.manifest.evidence
    assert evidence.passed and evidence.data.first_s > SHIFT
    assert version.manifest.data.last_s == 9999
    for rows in (unseen[:SHIFT], unseen[SHIFT:]):
        assert average_precision(rows.fraud, version.model.score(rows.features).fused) > 0.85


def test_with_too_few_new_labels_it_says_so(store, champion):
    last = outcome(store, champion, rows=8300)
    assert last.event == "skipped" and "too few new labels: 3" in last.reason
    assert store.names() == ["v1"]


def test_a_winner_waits_for_a_person_under_manual_promotion(store, champion):
    assert "models promote v2" in outcome(store, champion, promotion="manual").reason
    assert store.active().model == "v1"


def test_a_winner_does_not_replace_a_pinned_version(store, champion):
    store.pin(None, "audit", "test")
    assert outcome(store, champion).event == "skipped"
    assert store.active().model == "v1"


def test_the_gate_rejects_a_challenger_fitted_on_permuted_labels(champion):
    earlier, later = EXAMPLES[:9300], EXAMPLES[9300:10_000]
    noise = replace(earlier, fraud=np.random.default_rng(0).permutation(earlier.fraud))
    assert not gate.judge(champion, fitted(noise), later).passed
    assert gate.judge(champion, fitted(earlier), later).passed


def test_the_gate_refuses_rows_that_a_model_was_fitted_on(champion):
    with pytest.raises(ValueError, match="fitted on"):
        gate.judge(champion, champion, EXAMPLES[SHIFT - 1 :])


def test_an_alert_budget_keeps_its_meaning_across_a_swap(store, champion):
    outcome(store, champion, threshold=ThresholdRule(alerts_per_10000=300))
    alerts = Version.load(store, "v2").model.score(stream(1).features).alert
    assert alerts.mean() == pytest.approx(0.03, rel=0.35)


def test_a_burst_of_frauds_is_judged_against_enough_genuine_rows(champion):
    burst = replace(EXAMPLES[:9000], fraud=EXAMPLES.fraud[:9000] | (np.arange(9000) >= 8980))
    judged = challenge(champion, burst, SHIFT, Policy()).manifest.evidence.data
    assert judged.rows - judged.frauds >= 500


def test_the_gate_passes_a_challenger_that_ranks_alike_and_alerts_better(champion):
    later = EXAMPLES[SHIFT:]
    later = replace(stream(1)[: len(later)], time=later.time)
    flooding = replace(champion, model=champion.model.with_threshold(1e-9))
    assert gate.judge(flooding, champion, later).passed
    assert not gate.judge(champion, flooding, later).passed


def test_a_rollback_holds_while_the_same_shift_goes_on(store, champion):
    outcome(store, champion)
    store.rollback("not convinced", "test")
    assert "models promote v3" in outcome(store, champion, rows=11_000).reason
    assert store.active().model == "v1"
