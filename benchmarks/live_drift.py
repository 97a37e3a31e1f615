"""The live loop on day 2 of creditcard.csv, beside the backtest of the same drift.

python benchmarks/live_drift.py creditcard.csv [SPEED]

With no SPEED, the replay waits for each retraining, so that training takes no event time.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from fraudstream.supervisor import PROGRAM
from models.store import Store
from replay.backtest import STEP_ROWS

FILE, SPEED = sys.argv[1], [*sys.argv[2:], None][0]
DRIFT = ("--drift", "pattern:V3,V4,V7,V9,V10,V11,V12,V14,V16,V17,V18@100000")
DAY_2 = ("--from", "86400", *DRIFT)


def run(*arguments):
    command = [*PROGRAM, *map(str, arguments), "--home", home]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def show(title, events, changes):
    print(title)
    for event in map(json.loads, events.splitlines()):
        print(f"  {event['time']:.0f} {event['kind']} drift in {event['signals'][0]['name']}")
    for change in map(json.loads, filter(None, changes.splitlines())):
        if change["event"] != "trained":
            print(f"  {change['time']:.0f} {change['event']} {change['model']}: {change['reason']}")


def replay_with_pauses():
    """Stop where the backtest's step ended after each request, until the trainer has answered."""
    times = pd.read_csv(out / "decisions.csv").time.to_numpy()
    asked = pd.read_json(out / "models.jsonl", lines=True, dtype=False).time[2:].unique()
    start = 86400
    for time_s in asked:
        until = times[-(-times.searchsorted(time_s, "right") // STEP_ROWS) * STEP_ROWS]
        run("replay", FILE, "--from", start, "--until", until, *DRIFT, "--speed", "max")
        journal, deadline = Store(home).journal, time.monotonic() + 120
        while not any(e.time == time_s and e.event != "trained" for e in journal.events()[0]):
            assert time.monotonic() < deadline, f"the live loop did not retrain at {time_s}"
            time.sleep(0.2)
        time.sleep(2)
        start = until
    run("replay", FILE, "--from", start, *DRIFT, "--speed", "max")


with tempfile.TemporaryDirectory() as folder:
    home, out = Path(folder, "home"), Path(folder, "backtest")
    started = time.monotonic()
    run("backtest", FILE, *DAY_2, "--out", out)
    title = f"Backtest, in {time.monotonic() - started:.0f} s"
    show(title, (out / "drift.jsonl").read_text(), (out / "models.jsonl").read_text())

    run("train", FILE, "--until", "86400")
    with subprocess.Popen(
        [*PROGRAM, "up", "--home", home], stderr=subprocess.PIPE, text=True
    ) as up:
        try:
            next(line for line in up.stderr if "Scoring partition" in line)
            run("replay", FILE, *DAY_2, "--speed", SPEED) if SPEED else replay_with_pauses()
            time.sleep(5)
            changes = (home / "models" / "journal.jsonl").read_text()
            show(
                f"Live, at speed {SPEED or 'max, with pauses'}",
                run("drift", "--from-beginning", "-e"),
                changes,
            )
        finally:
            up.terminate()
