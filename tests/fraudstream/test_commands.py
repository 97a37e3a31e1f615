import json
import subprocess

import pandas as pd
import psutil
import pytest

from fraudstream.supervisor import PROGRAM
from models.errors import UserError
from tests.homes import QUICK, SPLIT, Home, eventually
from tests.ledger_rows import verdicts


@pytest.mark.parametrize("command", ["alerts", "drift", "retrain", "reset", "replay x.csv"])
def test_with_no_broker_a_command_says_to_run_up(home, command):
    with pytest.raises(UserError, match="fraudstream up"):
        home.run(*command.split())


@pytest.mark.parametrize("command", ["replay x.csv", "score x.csv --out y.csv", "retrain"])
def test_with_no_model_a_command_says_to_train(tmp_path, bootstrap, prefix, command):
    with pytest.raises(UserError, match="fraudstream train"):
        Home(tmp_path, bootstrap, prefix).run(*command.split())


def test_score_keeps_the_files_order_and_needs_no_labels(home, cards_file, tmp_path):
    expected = home.scored(cards_file)
    day = pd.read_parquet(cards_file).query(f"'{SPLIT}' <= time < '2025-01-20'")
    day = day.drop(columns="is_fraud").iloc[::-1]
    day.to_csv(tmp_path / "day.csv", index=False)
    scored = home.scored(tmp_path / "day.csv")
    assert list(scored.index) == list(day.id.astype(str))
    assert list(scored.score) == pytest.approx(list(expected.score[scored.index]), abs=1e-6)
    with pytest.raises(UserError, match="input file"):
        home.run("score", tmp_path / "day.csv", "--out", tmp_path / "day.csv")


def test_an_id_stays_text_in_a_spreadsheet(home, cards_file, tmp_path):
    rows = pd.read_parquet(cards_file).tail(2).assign(id=["=1+1", "-7"])
    rows.to_csv(tmp_path / "two.csv", index=False)
    assert list(home.scored(tmp_path / "two.csv").index) == ["'=1+1", "-7"]


def test_a_later_version_waits_and_every_change_is_on_record(live, cards_file):
    assert "models promote v2" in live.run(
        "train", cards_file, "--until", "2025-01-15", "--recipe", QUICK
    )
    assert [v["active"] for v in live.json("models", "list")] == [True, False]
    (scorer,) = live.serve("scorer")
    eventually(lambda: "Scoring partition" in scorer.log.read_text())
    live.run("models", "promote", "v2", "--reason", "newer")
    eventually(lambda: "Now serving v2" in scorer.log.read_text())
    live.run("models", "rollback")
    eventually(lambda: "Now serving v1" in scorer.log.read_text())
    live.run("models", "pin")
    with pytest.raises(UserError, match="unpin"):
        live.run("models", "promote", "v2")
    events = live.read("models")[2:]
    assert [(e["event"], e["model"]) for e in events] == [
        ("trained", "v2"), ("promoted", "v2"), ("rolled_back", "v1"), ("pinned", "v1"),
    ]  # fmt: skip
    assert events[1]["reason"] == "newer" and events[1]["by"]


def test_a_home_refuses_data_of_another_shape(home, cards_file, tmp_path):
    pd.read_parquet(cards_file).drop(columns="card").to_parquet(tmp_path / "other.parquet")
    with pytest.raises(UserError, match="--home"):
        home.run("train", tmp_path / "other.parquet")


def test_the_demo_shows_the_whole_loop_on_simulated_data_when_offline(tmp_path, monkeypatch, cache):
    if (cache / "creditcard.csv").exists():
        pytest.skip("creditcard.csv is downloaded, so the demo would use it")
    monkeypatch.setenv("FRAUDSTREAM_BOOTSTRAP_SERVER", "127.0.0.1:1")
    monkeypatch.setenv("FRAUDSTREAM_HOME", str(tmp_path / "home"))
    command = [*PROGRAM, "demo", "--json", "--seconds", "20"]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as demo:
        first = demo.stdout.readline()
        children = demo.children(recursive=True)
        out, errors = first + demo.stdout.read(), demo.stderr.read()
    assert demo.returncode == 0, errors
    assert "SIMULATED" in errors and not (tmp_path / "home").exists()
    assert children and not psutil.wait_procs(children, 5)[1]
    *events, summary = map(json.loads, out.splitlines())
    assert {"alerts", "injected", "drift", "models"} <= {event["topic"] for event in events}
    assert summary["data"] == "simulated data" and summary["decisions"] == summary["sent"]
    before, during, after = summary["phases"].values()
    assert before["recall"] > during["recall"] + 0.2 < after["recall"]


def test_a_trial_training_changes_nothing_until_it_is_promoted(home, cards_file):
    ledger = home.context.ledger(home.context.store.schema())
    rows = len(ledger.history())
    home.run("train", cards_file, "--until", "2025-01-25", "--recipe", QUICK)
    assert len(ledger.history()) == rows
    home.run("models", "promote", "v2")
    assert len(ledger.history()) > rows
    assert home.json("models", "show")[0]["label_delay_s"] == 86400


def test_score_knows_the_chargebacks_that_came_on_the_stream(home, cards_file, tmp_path):
    rows = pd.read_parquet(cards_file).astype({"id": str})
    later = rows.query("time >= '2025-01-20'").head(1)
    later.to_parquet(tmp_path / "one.parquet")
    before = home.scored(tmp_path / "one.parquet").static_score.item()
    own = rows.query(f"time < '{SPLIT}' and merchant == @later.merchant.item()")
    known_s = pd.Timestamp(SPLIT).timestamp() - 1
    ledger = home.context.ledger(home.context.store.schema())
    ledger.append_tables([], [verdicts(*((each, True, known_s) for each in own.id)).table()])
    assert home.scored(tmp_path / "one.parquet").static_score.item() > before
