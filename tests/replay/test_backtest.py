import json

import numpy as np
import pandas as pd
import pytest

from models.errors import UserError
from models.tokens import Tokens
from models.transactions import FRAUD
from replay.drift import inject, plan_drifts
from replay.files import read
from tests.homes import QUICK, SPLIT, Home

SHIFT = "2025-01-21"


def test_a_backtest_adapts_to_a_new_pattern_and_leaves_the_home_alone(home, cards_file, tmp_path):
    empty, out = Home(tmp_path / "untouched"), tmp_path / "out"
    flags = ("--drift", f"pattern@{SHIFT}", "--labels", "fraud-only", "--label-delay", "1d")
    flags += ("--recipe", QUICK)
    (summary,) = empty.json("backtest", cards_file, "--from", SPLIT, "--out", out, *flags)
    assert not empty.folder.exists()
    assert summary["quality"]["served"]["pr_auc"] > summary["quality"]["frozen"]["pr_auc"] + 0.1

    decisions = pd.read_csv(out / "decisions.csv", dtype={"id": str}).set_index("id")
    assert decisions.time.is_monotonic_increasing and len(decisions) == summary["transactions"]
    first_day = decisions[decisions.time < "2025-01-20"]
    np.testing.assert_allclose(
        first_day.score, home.scored(cards_file).score[first_day.index], atol=1e-6
    )
    events, changes = (
        [json.loads(line) for line in (out / name).read_text().splitlines()]
        for name in ("drift.jsonl", "models.jsonl")
    )
    noticed = next(event["time"] for event in events if event["kind"] == "performance")
    swap = next(c for c in changes if c["event"] == "promoted" and c["time"] >= noticed)
    assert noticed > SHIFT
    assert decisions.time[decisions.model == swap["model"]].min() >= swap["time"]
    assert "missed_frauds" in (out / "report.html").read_text()


@pytest.mark.parametrize("kind", ["pattern", "gradual", "traffic", "stuck", "scaled:device_risk"])
def test_drift_changes_only_its_own_rows_whatever_the_batches(kind, trained_home, cards_file):
    schema = trained_home.context.store.schema()
    data = read(cards_file, schema, Tokens(b"0123456789abcdef"))
    drifts = plan_drifts([f"{kind}@{SHIFT}"], schema, [data], data.transactions.time[-1])
    after = inject(drifts, data).transactions.numeric
    parts = [inject(drifts, data[at : at + 999]) for at in range(0, len(data), 999)]
    np.testing.assert_array_equal(np.concatenate([p.transactions.numeric for p in parts]), after)

    changed, fraud = (after != data.transactions.numeric).any(axis=1), data.label == FRAUD
    late = data.transactions.time >= schema.parse_time(SHIFT)
    own = late & {"pattern": fraud, "gradual": fraud, "traffic": ~fraud}.get(kind, True)
    assert not changed[~own].any()
    assert (0.5 < changed[own].mean() < 0.95) if kind == "gradual" else changed[own].mean() > 0.95
    with pytest.raises(UserError, match="pattern, gradual"):
        plan_drifts(["mirror@1"], schema, [data], 2)
