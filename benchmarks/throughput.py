"""Transactions a second through one process, ours and its peers' in turn, on one broker.

    python benchmarks/throughput.py creditcard.csv [--runs 3] [--recipe default] [CONTENDER ...]

Each works off day 2, already on one partition, with the model of day 1. The rate is taken from
its decisions' timestamps, past the first tenth, so start-up does not count. All must give the
scores that `score` gives.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from fraudstream.broker import local_broker
from fraudstream.context import Context
from fraudstream.supervisor import PROGRAM
from streams import topics
from streams.reader import Reader
from training.metrics import average_precision

DAY_2 = "86400"
PEERS = Path(__file__).with_name("peers")
CONTENDERS = ["fraudstream", *sorted(path.stem for path in PEERS.glob("*.py"))]
ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def fraudstream(context, *arguments):
    environment = context.child_environment()
    subprocess.run([*PROGRAM, *arguments], env=environment, check=True, capture_output=True)


def measure(contender, context, file, expected):
    fraudstream(context, "replay", file, "--from", DAY_2, "--speed", "max")
    kafka = context.kafka()
    if contender == "fraudstream":
        command = [*PROGRAM, "run", "scorer"]
    else:
        command = [
            sys.executable,
            PEERS / f"{contender}.py",
            context.home,
            kafka.address,
            context.prefix,
        ]
    environment = ONE_THREAD | context.child_environment()
    place, deadline = (kafka.names.decisions, 0), time.monotonic() + 600
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            # Reading only afterwards leaves both cores to the contender and the broker.
            while topics.offsets(kafka, [place])[place] < len(expected):
                assert process.poll() is None and time.monotonic() < deadline, f"{contender} failed"
                time.sleep(0.25)
            time.sleep(1)
        finally:
            process.terminate()
    with Reader.of(kafka, kafka.names.decisions) as reader:
        records = list(reader.to_end())
    decided = pd.DataFrame(json.loads(record.value) for record in records).set_index("id")
    assert sorted(decided.index) == sorted(expected.index), f"{contender} lost or repeated some"
    gap = (decided.score - expected.score).abs().max()
    assert gap < 1e-5, f"{contender}'s scores differ by {gap}"
    seconds = np.array([record.timestamp_ms for record in records]) / 1000
    start = seconds[len(seconds) // 10]
    rate = (seconds > start).sum() / (seconds[-1] - start)
    pr_auc = average_precision(expected.fraud.to_numpy(), decided.score[expected.index].to_numpy())
    print(
        f"{contender}: {rate:,.0f} a second; {len(decided):,} decisions, PR-AUC {pr_auc:.3f}, "
        f"within {gap:.0e} of `score`",
        flush=True,
    )
    return rate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("contenders", nargs="*", default=CONTENDERS)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--recipe", default="default")
    options = parser.parse_intermixed_args()
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        alone = Context(home)
        fraudstream(alone, "train", options.file, "--until", DAY_2, "--recipe", options.recipe)
        fraudstream(alone, "score", options.file, "--out", str(home / "scores.csv"))
        expected = pd.read_csv(home / "scores.csv", index_col="id")
        expected["fraud"] = pd.read_csv(options.file, usecols=["Class"]).Class.to_numpy() == 1
        expected = expected[expected.time >= float(DAY_2)]
        rates = {contender: [] for contender in options.contenders}
        with local_broker(home, alone.cache) as address:
            for run in range(options.runs):
                for contender, own in rates.items():
                    context = Context(home, address, f"{contender}-{run}".replace("_", "-"))
                    own.append(measure(contender, context, options.file, expected))
    medians = {contender: statistics.median(own) for contender, own in rates.items()}
    for contender, rate in medians.items():
        ratio = medians[options.contenders[0]] / rate
        print(f"{contender:<16}{rate:>10,.0f} a second; the first does {ratio:.1f} times that")


if __name__ == "__main__":
    main()
