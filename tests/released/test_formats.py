"""What a release stored still opens. Each folder was written by the release that its test names.

Its data is simulated. A day was scored and monitored; `later` is the next, and `scores` is what
that release's `score` gave.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from tests.homes import Home, eventually


def test_a_home_and_topics_of_0_1_0_carry_on(tmp_path, bootstrap, prefix):
    stored = Path(__file__).with_name("format-1")
    folder = shutil.copytree(stored / "home", tmp_path / "home")
    (folder / "ledger/stream/fraud").rename(folder / "ledger/stream" / prefix)
    scores, later = pd.read_parquet(stored / "scores.parquet"), stored / "later.parquet"
    with Home(folder, bootstrap, prefix) as home:
        ledger = home.context.ledger(home.context.store.schema())
        before = ledger.entries()
        np.testing.assert_allclose(before.score, scores.score[before.id], rtol=1e-4)

        home.context.kafka()
        for topic, messages in pd.read_parquet(stored / "topics.parquet").groupby("topic"):
            home.send(topic, messages.value, b"0")
        home.run("replay", later, "--speed", "max")
        home.serve("scorer", "monitor")

        expected = scores.drop(before.id)
        decisions = home.decisions(len(expected))
        assert sorted(decisions.index) == sorted(expected.index)
        np.testing.assert_allclose(decisions.score[expected.index], expected.score, rtol=1e-4)
        eventually(lambda: set(ledger.entries().id) == set(scores.index))
