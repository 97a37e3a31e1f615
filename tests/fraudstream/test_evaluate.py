import base64
import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import fraudstream.commands.evaluate  # noqa: F401
from fraudstream.options import program

ODD = "<script>$x^$"
RECIPE = """
static = [{{ use = "default-trees", trees = {}, extra_trees = 0 }}]
sequence = [{{ use = "default-network", batches = 5 }}]
"""


@pytest.fixture
def evaluate(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    fraud = (random.random(800) < 0.1).astype(int)
    columns = {"time": np.arange(800) * 60, "amount": random.lognormal(3, 1, 800).round(2)}
    frame = pd.DataFrame(columns | {ODD: random.normal(2 * fraud), "is_fraud": fraud})
    frame.to_csv(tmp_path / "<b>.csv", index=False)
    for name, trees in (("few", 2), ("many", 30)):
        (tmp_path / f"{name}.toml").write_text(RECIPE.format(trees))
    monkeypatch.chdir(tmp_path)

    def run(*flags):
        arguments = ["evaluate", "<b>.csv", "--home", "home", *flags]
        return CliRunner().invoke(program, arguments, catch_exceptions=False).stdout

    return run


def test_json_has_a_line_for_each_recipe_and_channel_on_the_same_rows(evaluate):
    printed = evaluate("--json", "--split", "cv:2", "--recipe", "few.toml,many.toml")
    lines = [json.loads(line) for line in printed.splitlines()]
    assert [(line["recipe"], line["channel"]) for line in lines] == [
        (recipe, channel)
        for recipe in ("few", "many")
        for channel in ("static", "sequence", "fused")
    ]
    assert {line["test_rows"] for line in lines} == {800}
    few, many = lines[2], lines[5]
    assert many["roc_auc"] > 0.8
    assert many["versus"]["few"]["difference"] == pytest.approx(many["pr_auc"] - few["pr_auc"])


def test_the_report_stands_alone_and_shows_a_users_text_as_text(evaluate, tmp_path):
    printed = evaluate("--recipe", "few.toml", "--recipe", "many.toml", "--report", "out")
    page = (tmp_path / "out" / "report.html").read_text()
    assert "ANOVA" in printed and "ANOVA" in page
    assert "&lt;b&gt;.csv" in page and "<script" not in page and "http:" not in page
    images = re.findall(r'src="data:image/svg\+xml;base64,([^"]+)"', page)
    assert len(images) == page.count("src=") == 2 + 2 * 6
    assert ODD in ElementTree.fromstring(base64.b64decode(images[-1])).itertext()
