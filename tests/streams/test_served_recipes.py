import json

import pandas as pd
import pytest
from msgspec.structs import replace

from tests.homes import SPLIT, eventually
from tests.made_up import PAPERS, shrunk


def test_every_papers_recipe_scores_through_the_live_scorer(live, cards_file, monkeypatch):
    monkeypatch.setattr(
        "training.recipe.load_recipe", lambda name: replace(shrunk(name), max_genuine=300)
    )
    rows = pd.read_parquet(cards_file).query("is_fraud == 1").drop(columns="is_fraud")
    rows = rows[rows.time.astype(str) >= SPLIT]
    fraud = json.loads(json.dumps(rows.iloc[0].to_dict(), default=str))
    (scorer,) = live.serve("scorer")
    for count, name in enumerate(PAPERS, 1):
        flags = ["--until", "2025-01-10", "--label-delay", "1d", "--recipe", name]
        version = live.json("train", cards_file, *flags)[0]["model"]
        live.run("models", "promote", version)
        eventually(lambda version=version: version in scorer.log.read_text())

        # A card of its own has the same empty window in the file and in the stream.
        transaction, alone = fraud | {"id": name, "card": name}, live.folder.parent / "one.jsonl"
        alone.write_text(json.dumps(transaction))
        expected = live.scored(alone).loc[name]
        live.send("transactions", [transaction], name)
        decision = live.decisions(count).loc[name]
        assert decision.model == version
        for channel in ("score", "static_score", "sequence_score"):
            assert decision[channel] == pytest.approx(expected[channel], abs=1e-6)
