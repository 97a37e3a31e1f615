"""The README's commands, as written, on a small simulated file that stands in for creditcard."""

import re
import shlex
import signal
from pathlib import Path

import pandas as pd

from tests.homes import QUICK, Home, eventually

README = Path(__file__).parent.parent / "README.md"


def test_the_readmes_commands_work_in_their_order(tmp_path, cards_file):
    rows = pd.read_parquet(cards_file)
    rows["time"] = ((rows.time - rows.time[0]).dt.total_seconds() / 15).round()
    rows.to_csv(tmp_path / "two-days.csv", index=False)
    lines = re.findall(r"^fraudstream (.*)$", README.read_text(), re.MULTILINE)
    train, up, replay, alerts, drift, retrain = (
        [tmp_path / "two-days.csv" if word == "creditcard" else word for word in words]
        for words in (shlex.split(line, comments=True) for line in lines)
    )
    with Home(tmp_path / "home") as home:
        home.run(*train, "--recipe", QUICK, "--label-delay", "0")
        services = home.start(*up)
        eventually(lambda: "Scoring partition" in services.log.read_text())
        home.run(*replay, "--speed", "max")
        assert '"reasons"' in home.run(*alerts, "-c", "1")
        assert '"signals"' in home.run(*drift, "-c", "1")
        assert re.search("promoted|rejected|skipped", home.run(*retrain))
        services.send_signal(signal.SIGINT)
        assert services.wait(60) == 0


def test_every_link_in_the_docs_leads_to_a_file():
    for page in (README, *README.parent.glob("docs/*.md")):
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
