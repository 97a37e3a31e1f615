"""One running home as a team uses it: the page, rules, kcat, status, metrics and logs."""

import json
import os
import re
import shutil
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect, sync_playwright
from prometheus_client.parser import text_string_to_metric_families

from fraudstream.dashboard.guard import TOKEN_FILE
from fraudstream.roster import SERVICES, members
from fraudstream.supervisor import PROGRAM
from tests.homes import Home, eventually

DOCS = Path(__file__).parents[2] / "docs"
MARKUP = "<script>document.title='x'</script><img src=x>"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def team(trained_home, bootstrap, tmp_path_factory):
    folder = shutil.copytree(trained_home.folder, tmp_path_factory.mktemp("team") / "home")
    (folder / "settings.toml").write_text(
        'partitions = 2\nmin_new_frauds = 1000\nlogs.format = "json"\n'
        'dashboard.allowed_hosts = ["desk.example"]'
    )
    with Home(folder, bootstrap, "team") as home:
        home.run("status")
        home.processes = dict(zip(SERVICES, home.serve(*SERVICES), strict=True))
        eventually(lambda: [m.state for m in members(folder, "team")] == ["healthy"] * 4)
        yield home


@pytest.fixture
def page(team):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        page.set_default_timeout(60_000)
        errors, requests, url = [], [], member(team, "dashboard").url
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        page.get_by_label("Token").fill((team.folder / TOKEN_FILE).read_text().strip())
        page.keyboard.press("Enter")
        expect(page.locator("#connection")).to_have_text("Live")
        yield page
        assert errors == []
        assert all(request.startswith(url) for request in requests)


def member(team, name):
    return next(each for each in members(team.folder, team.prefix) if each.service == name)


def fetch(url, **headers):
    connection = HTTPConnection(urlsplit(url).netloc, timeout=30)
    connection.request("GET", urlsplit(url).path, headers=headers)
    response = connection.getresponse()
    return response.status, response.read().decode()


def metrics(team, name="scorer"):
    families = text_string_to_metric_families(fetch(member(team, name).metrics)[1])
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def walk_through():
    """The commands in the docs, and the transaction that they send."""
    section = (DOCS / "messages.md").read_text().partition("## Try it with kcat")[2]
    script = re.search(r"```sh\n(.*?)```", section.partition("Then,")[2], re.S)[1]
    return script, json.loads(re.search(r'\{"id".*\}', script, re.S)[0])


def send(team, id, **changes):
    """A transaction that the model alerts on, unless the changes say otherwise."""
    transaction = walk_through()[1] | {"id": id} | changes
    team.send("transactions", [transaction], transaction["card"].encode())
    return eventually(lambda: [d for d in team.read("decisions") if d["id"] == id])[0]


def test_kcat_sends_a_transaction_and_reads_its_alert_as_the_docs_say(team):
    if not shutil.which("kcat"):
        pytest.skip("kcat is not installed")
    script, transaction = walk_through()
    environment = os.environ | {"BROKER": team.bootstrap}
    command = ["bash", "-ec", script.replace("-t fraud.", "-t team.")]
    alert = json.loads(subprocess.check_output(command, env=environment, timeout=90))
    assert (alert["id"], alert["card"]) == (transaction["id"], transaction["card"])
    assert all(reason["text"] for reason in alert["reasons"]) and "rule" not in alert


def test_rules_change_without_a_restart_and_the_ledger_keeps_the_models_own_alerts(team):
    calm = {"amount": 20, "distance_km": 2, "device_risk": 20, "network_risk": 20}
    calm |= {"behaviour_score": 0.5, "category": "grocery", "card": "C000007"}
    rules = team.folder / "rules.toml"
    rules.write_text("[[always]]\nname = 'watched'\nwhen = 'merchant == \"W\"'")
    team.run("rules", "snooze", "C000008", "--until", "2025-01-21")
    assert [rule["name"] for rule in team.json("rules", "list")] == ["watched", "C000008"]
    eventually(lambda: metrics(team)["fraudstream_rules",] == 2)
    rules.write_text("[[always")
    eventually(lambda: metrics(team)["fraudstream_rules_file_broken",])
    assert "rules.toml" in team.json("status")[0]["problems"][0]

    made = [send(team, "raised", merchant="W", **calm), send(team, "held", card="C000008")]
    made.append(send(team, "awake", card="C000008", time="2025-01-21T00:00:00Z"))
    rules.unlink()
    assert [(d["alert"], d.get("rule"), d.get("model_alert")) for d in made] == [
        (True, "watched", False),
        (False, "snooze", True),
        (True, None, None),
    ]
    alerts = {alert["id"]: alert for alert in team.read("alerts")}
    assert (alerts["raised"]["rule"], alerts["raised"]["channel"]) == ("watched", "rule")
    assert "held" not in alerts
    ledger = team.context.ledger(team.context.store.schema())
    eventually(lambda: "awake" in ledger.entries().id)
    own = dict(zip(ledger.entries().id, ledger.entries().alert, strict=True))
    assert (own["raised"], own["held"]) == (False, True)
    assert metrics(team)["fraudstream_rule_decisions_total", "snooze"] == 1


def test_an_analyst_sees_an_alert_labels_it_retrains_and_rolls_back(team, page):
    send(team, "seen", merchant=MARKUP, time="2025-01-21T01:00:00Z")
    page.get_by_label("Search").fill("<SCRIPT>")
    expect(page.locator("#alerts tbody tr")).to_have_count(1)
    page.locator("#alerts tbody tr").click()
    detail = page.locator("#detail")
    [alert] = [alert for alert in team.read("alerts") if alert["id"] == "seen"]
    expect(detail.locator(".reasons li")).to_contain_text([r["text"] for r in alert["reasons"]])
    expect(detail.locator("dl")).to_contain_text(MARKUP)
    expect(detail.locator("tbody tr").first).to_be_visible()
    assert page.title() == "fraudstream" and not detail.locator("script, img").count()

    detail.get_by_role("button", name="Fraud").click()
    expect(page.locator("#alerts .chip")).to_have_text("Fraud")
    assert team.read("labels", 1) == [{"id": "seen", "is_fraud": True}]
    for number in range(10):  # Enough to move the stream's clock, and so mature the first.
        send(team, f"later {number}", time="2025-01-22T01:30:00Z")
    expect(page.locator("#recall p")).to_have_text("1 of 1 frauds")

    detail.get_by_role("button", name="Snooze card").click()
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("#toast")).to_contain_text("Snoozed until 2025-01-23 01:30")
    assert team.json("rules", "list")[0]["name"] == alert["card"]
    (team.folder / "rules.toml").unlink()

    page.get_by_role("button", name="Retrain").click()
    expect(page.locator("#activity")).to_contain_text("Skipped")
    assert team.read("retrain", 1)[0]["by"] == "dashboard"

    store = team.context.store
    store.add(store.champion(), store.files(store.champion()))
    for button, serving in (("Promote", "v2"), ("Roll back", "v1")):
        page.get_by_role("button", name=button).click()
        page.get_by_role("button", name="Confirm").click()
        expect(page.locator("#facts")).to_contain_text(f"model {serving}")
        eventually(lambda v=serving: ("fraudstream_model_info", v) in metrics(team))

    page.context.set_offline(True)
    expect(page.locator("#connection")).to_have_text("Disconnected")
    page.context.set_offline(False)
    expect(page.locator("#connection")).to_have_text("Live")


def test_the_page_searches_100000_alerts_and_fits_a_phone(team, page):
    send(team, "pattern", time="2025-01-22T02:00:00Z")
    alert = team.read("alerts", 1)[0] | {"reasons": []}
    many = [alert | {"id": f"many-{i}.", "amount": i} for i in range(100_000)]
    for part in ([b"{", {"id": "half"}], many[:50_000], many[50_000:]):
        team.send("alerts", part)
    page.set_viewport_size({"width": 390, "height": 844})
    page.get_by_label("Search").fill("many-99999.")
    expect(page.locator("#alerts tbody tr")).to_contain_text(["99,999.00"])
    expect(page.locator("#tabs [value=all]")).to_have_text("All 100,000")
    page.get_by_label("Search").fill("")
    page.get_by_label("Order").select_option("amount")
    page.get_by_role("button", name="Next").click()
    expect(page.locator("#alerts tbody tr").first).to_contain_text("99,949.00")
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_each_service_answers_probes_and_logs_json(team):
    for name, process in team.processes.items():
        url = member(team, name).metrics
        assert url.startswith("http://127.0.0.1:")
        assert fetch(url.replace("metrics", "health"))[0] == 200
        assert fetch(url, Host="site.example")[0] == 403
        assert metrics(team, name)["fraudstream_healthy",] == 1
        lines = map(json.loads, process.log.read_text().splitlines())
        assert {line["service"] for line in lines} == {name}
    url = member(team, "dashboard").url
    assert [fetch(url + "api/state")[0], fetch(url, Host="site.example")[0]] == [401, 403]


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the process's memory map")
def test_a_scorer_never_loads_torch_or_scikit_learn(team):
    send(team, "light", time="2025-01-22T02:00:00Z")
    paths = " ".join(m.path for m in psutil.Process(team.processes["scorer"].pid).memory_maps())
    assert "/numpy/" in paths and "/torch/" not in paths and "/sklearn/" not in paths


@pytest.mark.parametrize("flags", [[], ["--from-beginning"]])
def test_alerts_ends_quietly_when_its_pipe_closes(team, flags):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*PROGRAM, "alerts", *flags, *team.flags], **pipes) as follower:
        follower.stdout.close()
        assert follower.wait(60) == 0
        assert "Error" not in follower.stderr.read()


def test_status_shows_lag_once_the_scorer_is_gone(team):
    send(team, "last", time="2025-01-22T02:00:00Z")
    before = eventually(lambda: (found := team.json("status")[0])["lag"] == 0 and found)
    assert (before["model"], len(before["services"])) == ("v1", 4)
    team.processes["scorer"].kill()
    team.processes["scorer"].wait()
    team.send("transactions", [{}] * 7)
    text = team.run("status")
    assert "7 waiting" in text and re.search(r"scorer +not running", text)
