"""Scorer, monitor and trainer together."""

import pandas as pd
import pytest

from fraudstream.commands import retrain
from models.errors import UserError
from tests.homes import SPLIT, eventually

MIDDLE = "2025-01-27"


def test_drift_leads_to_a_version_that_serves_and_a_reset_starts_over(live, cards_file):
    scorer, monitor, _ = live.serve("scorer", "monitor", "trainer")
    replay = ("replay", cards_file, "--speed", "max", "--labels", "fraud-only")
    replay += ("--drift", "pattern@2025-01-20")
    sent = live.json(*replay, "--from", SPLIT, "--until", MIDDLE)[0]["transactions"]

    event = eventually(lambda: [e for e in live.read("drift") if e["kind"] == "performance"])[0]
    assert event["signals"][0]["name"] == "missed_frauds"
    assert event["signals"][0]["to"] > event["signals"][0]["from"]
    ledger = live.context.ledger(live.context.store.schema())
    eventually(
        lambda: (ledger.progress().clock_s or 0) > pd.Timestamp("2025-01-26T22:00").timestamp()
    )
    (outcome,) = live.json("retrain", "--wait")
    assert outcome["event"] in ("promoted", "rejected", "skipped")
    active = live.json("models", "show")[0]
    assert active["evidence"]["passed"] and active["injected_drift"]
    eventually(lambda: f"Now serving {active['model']}" in scorer.log.read_text())

    # A restarted monitor neither repeats its events nor loses a row.
    events = live.read("drift")
    monitor.kill()
    live.serve("monitor")
    later = live.json(*replay, "--from", MIDDLE)[0]["transactions"]
    decisions = live.decisions(sent + later)
    assert len(decisions) == sent + later and decisions.index.is_unique
    assert "v1" not in set(decisions.model[decisions.time >= MIDDLE])
    eventually(lambda: set(ledger.entries().id) == set(decisions.index))
    after = live.read("drift")
    assert after[: len(events)] == events
    assert all(e["time"] > events[-1]["time"] for e in after[len(events) :])

    with pytest.raises(UserError, match="Nothing was changed"):
        live.run("reset", input="\n")
    assert len(live.read("decisions")) == sent + later
    live.run("reset", input="y\n")
    assert live.read("decisions") == [] and len(ledger.entries()) == 0
    assert live.json(*replay, "--from", MIDDLE)[0]["transactions"] == later
    assert len(live.decisions(later)) == later
    assert scorer.poll() is None

    live.send("labels", [b"{", {"id": "a", "is_fraud": 2}, {"id": "a", "is_fraud": 1, "time": 5}])
    live.send("retrain", [b"[]"])
    topics = sorted(letter["topic"].rpartition(".")[2] for letter in live.read("dead-letters", 4))
    assert topics == ["labels", "labels", "labels", "retrain"]


def test_with_no_trainer_retrain_says_what_to_run(live, monkeypatch):
    monkeypatch.setattr(retrain, "PATIENCE_S", 0.1)
    with pytest.raises(UserError, match="fraudstream run trainer"):
        live.run("retrain", "--wait")
    assert len(live.read("retrain")) == 1
