"""The live loop on day 2 of creditcard.csv, beside the backtest of the same drift.

python benchmarks/live_drift.py creditcard.csv [SPEED]
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fraudstream.supervisor import PROGRAM

FILE, SPEED = sys.argv[1], [*sys.argv[2:], "300"][0]
DAY_2 = ("--from", "86400", "--drift", "pattern:V3,V4,V7,V9,V10,V11,V12,V14,V16,V17,V18@100000")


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
            run("replay", FILE, *DAY_2, "--speed", SPEED)
            time.sleep(5)
            changes = (home / "models" / "journal.jsonl").read_text()
            show(
                f"Live, at {SPEED} times real time", run("drift", "--from-beginning", "-e"), changes
            )
        finally:
            up.terminate()
