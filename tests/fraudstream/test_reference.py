"""The reference pages against the code, and the terminal's manners."""

import json
import os
import re
import subprocess
from pathlib import Path

import click
import pytest

from fraudstream import roster
from fraudstream.cli import load_commands
from fraudstream.commands.schemas import TOPICS
from fraudstream.options import program
from fraudstream.settings import Settings, keys, load_settings
from fraudstream.supervisor import PROGRAM
from fraudstream.terminal import LiveTable
from models.errors import UserError
from models.rules import Rules
from models.schema import Schema
from tests.homes import Home

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.S)


@pytest.mark.parametrize("topic", TOPICS)
def test_the_published_json_schemas_are_current(topic, tmp_path):
    published = json.loads((DOCS / "schemas" / f"{topic}.json").read_text())
    renew = f"fraudstream schemas {topic} > docs/schemas/{topic}.json"
    assert [published] == Home(tmp_path).json("schemas", topic), f"run `{renew}`"


def test_every_consumer_in_the_docs_reads_committed_records():
    blocks = [block for page in DOCS.glob("*.md") for block in examples(page.name, r"\w+")]
    consumers = [block for block in blocks if re.search(r"kcat -C|Consumer\(|-consumer", block)]
    assert consumers and all("read_committed" in block for block in consumers)


def test_every_setting_and_command_is_documented():
    page = (DOCS / "settings.md").read_text()
    assert [key for key in keys() if not re.search(rf"`{key}[`.]", page)] == []
    load_commands()
    page = (DOCS / "commands.md").read_text()
    for name, each in program.commands.items():
        inner = each.commands if isinstance(each, click.Group) else [""]
        for words in (f"{name} {sub}".strip() for sub in inner):
            assert re.search(rf"`{words}[` ]", page), f"docs/commands.md lacks `{words}`"


def test_the_examples_of_settings_and_rules_load(tmp_path):
    (tmp_path / "settings.toml").write_text(examples("settings.md", "toml")[0])
    assert load_settings(tmp_path) != Settings()
    roles = {role: role for role in ("time", "amount", "card", "merchant")}
    schema = Schema(numeric=("amount",), categorical=("category",), time_unit=None, **roles)
    assert len(Rules(examples("rules.md", "toml")[0].encode(), schema)) == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("promotoin = 'manual'", "nearest key is `promotion`"),
        ("[metrics]\nhots = 'a'", "nearest key is `metrics.host`"),
        ("[logs]\nretention = '9d'", "nearest key is `retention`"),
        ("review_cost = 5", "nearest key is `threshold.review_cost`"),
        ("dashboard.port = 70000", "dashboard.port"),
    ],
)
def test_a_wrong_setting_is_named_with_the_nearest_key(tmp_path, text, message):
    (tmp_path / "settings.toml").write_text(text)
    with pytest.raises(UserError, match=message):
        load_settings(tmp_path)


def test_help_imports_nothing_heavy():
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    result = subprocess.run([*PROGRAM, "--help"], env=environment, capture_output=True, text=True)
    imported = set(re.findall(r"\| +(\w+)", result.stderr))
    assert "click" in imported
    assert not imported & {"numpy", "pandas", "pyarrow", "confluent_kafka", "rich", "aiohttp"}


def test_a_shell_completes_commands(tmp_path):
    assert "_FRAUDSTREAM_COMPLETE=bash_complete" in Home(tmp_path).run("completion", "bash")
    asked = {"COMP_WORDS": "fraudstream run da", "COMP_CWORD": "2"}
    environment = os.environ | asked | {"_FRAUDSTREAM_COMPLETE": "bash_complete"}
    assert subprocess.check_output(PROGRAM, env=environment, text=True) == "plain,dashboard\n"


def test_a_live_table_stays_aligned_and_shows_control_characters_as_text(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    table = LiveTable()
    assert table.line({"ID": "abc", "WHY": "x"}) == "ID   WHY\nabc  x"
    assert table.line({"ID": "a", "WHY": "\x1b[2J"}) == "a    \\x1b[2J"
    assert table.line({"ID": "abcd", "WHY": "y" * 99}) == f"ID    WHY\nabcd  {'y' * 33}…"


def test_a_service_is_starting_then_healthy_then_stalled_then_gone(tmp_path, monkeypatch):
    def states():
        return {presence.state, *(member.state for member in roster.members(tmp_path, "p"))}

    with roster.present(tmp_path, "p", "scorer", "127.0.0.1:1", None) as presence:
        assert len(roster.members(tmp_path, "p")) == 1 and states() == {"starting"}
        presence.beat()
        assert states() == {"healthy"}
        monkeypatch.setattr(roster, "STALLED_AFTER_S", 0)
        assert states() == {"stalled"}
    assert roster.members(tmp_path, "p") == []
