"""Wall time and peak memory of each interface, as a whole process, on small and large inputs.

\b
python benchmarks/interfaces.py creditcard.csv handbook.parquet
python benchmarks/interfaces.py creditcard.csv handbook.parquet -i creditcard -c score --runs 5

`small` is the first 30,000 rows of creditcard.csv. `simulated` is a month of 2,000 cards, from a
new seed unless one is given. `scorer` is the time from its start to its first committed decision.
"""

import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import click
from live_run import Run, command, cpu_s, peak_mb

from fraudstream.broker import local_broker
from fraudstream.context import Context
from fraudstream.supervisor import PROGRAM
from streams import topics
from streams.reader import Reader

INPUTS = ("small", "creditcard", "simulated", "handbook")
ON_KAFKA = ("replay", "scorer", "alerts")
COMMANDS = ("train", "score", "evaluate", "backtest", *ON_KAFKA)
SMALL_ROWS = 30_000
PANDAS_SCRIPT = Path(__file__).with_name("pandas_score.py")
# A child's peak memory starts at its parent's, so each command gets a small parent of its own.
TIMER = """
import os, sys, time
started = time.monotonic()
_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(time.monotonic() - started, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


@dataclass(frozen=True)
class Input:
    file: Path
    train_until: str
    backtest_from: str
    has_cards: bool


def measure(context: Context, *line: object) -> Cost:
    timed = [sys.executable, "-S", "-c", TIMER, *map(str, line)]
    done = subprocess.run(timed, env=context.child_environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    return Cost(*map(float, done.stdout.splitlines()[-1].split()))


def on_files(data: Input, home: Path, chosen: set[str]) -> Iterator[tuple[str, Cost]]:
    context, out = Context(home), home / "decisions.csv"
    train = (*PROGRAM, "train", data.file, "--until", data.train_until)
    if not context.store.active():
        yield "train", measure(context, *train)
    elif "train" in chosen:
        # A home that has a model would spare it the inference of the schema.
        with tempfile.TemporaryDirectory() as empty:
            yield "train", measure(Context(Path(empty)), *train)
    lines = {
        "score": ("--out", out),
        "evaluate": (),
        "backtest": ("--from", data.backtest_from, "--out", home / "backtest"),
    }
    for name in filter(chosen.__contains__, lines):
        yield name, measure(context, *PROGRAM, name, data.file, *lines[name])
        if name == "score" and not data.has_cards:
            version = context.store.folder / context.store.champion().name
            yield "pandas", measure(context, sys.executable, PANDAS_SCRIPT, data.file, version, out)


def on_kafka(data: Input, run: Run, chosen: set[str]) -> Iterator[tuple[str, Cost]]:
    """Each of these needs what the one before it wrote."""
    kafka, names = run.kafka, run.kafka.names
    yield "replay", measure(run.context, *PROGRAM, "replay", data.file, "--speed", "max")
    if chosen.isdisjoint(("scorer", "alerts")):
        return
    with Reader.of(kafka, names.decisions) as decisions:
        started, scorer = time.monotonic(), run.start("scorer")
        try:
            run.until(lambda: decisions.poll(0.5, 1), 0)
            yield "scorer", Cost(time.monotonic() - started, cpu_s(scorer), peak_mb(scorer))
            if "alerts" in chosen:
                sent = sum(topics.offsets(kafka, topics.places(kafka, names.transactions)).values())
                decided = run.committed(names.scorer_group, names.transactions)
                run.until(lambda: decided() >= sent)
        finally:
            scorer.terminate()
            scorer.wait()
    yield "alerts", measure(run.context, *PROGRAM, "alerts", "--from-beginning", "--exit")


def prepare(name: str, folder: Path, creditcard: Path, handbook: Path, seed: int) -> Input:
    file = folder / f"{name}.csv"
    if name == "small":
        with creditcard.open("rb") as lines:
            file.write_bytes(b"".join(islice(lines, 1 + SMALL_ROWS)))
        return Input(file, "28000", "28000", has_cards=False)
    if name == "simulated":
        click.echo(f"Simulating with --seed {seed}.", err=True)
        command(Context(folder), "simulate", "--out", file, "--seed", seed)
        return Input(file, "2025-01-21", "2025-01-21", has_cards=True)
    if name == "handbook":
        return Input(handbook, "2018-05-01", "2018-09-24", has_cards=True)
    return Input(creditcard, "86400", "86400", has_cards=False)


def choice(short: str, long: str, names: tuple[str, ...]) -> Callable[..., Callable[..., None]]:
    return click.option(short, long, type=click.Choice(names), multiple=True, default=names)


@click.command(help=__doc__)
@click.argument("creditcard", type=click.Path(exists=True, path_type=Path))
@click.argument("handbook", type=click.Path(exists=True, path_type=Path))
@choice("-i", "--inputs", INPUTS)
@choice("-c", "--commands", COMMANDS)
@click.option("--runs", type=click.IntRange(1), default=1, help="Give the median of this many.")
@click.option("--seed", default=lambda: random.randrange(2**31), type=int)
@click.option("--work", type=click.Path(path_type=Path), help="Keep the trained homes here.")
def main(
    creditcard: Path,
    handbook: Path,
    inputs: tuple[str, ...],
    commands: tuple[str, ...],
    runs: int,
    seed: int,
    work: Path | None,
) -> None:
    chosen = set(commands)
    with ExitStack() as stack:
        scratch, address = Path(stack.enter_context(tempfile.TemporaryDirectory())), None
        if chosen.intersection(ON_KAFKA):
            address = stack.enter_context(local_broker(scratch / "kafka", Context(scratch).cache))
        print(f"{'INPUT':<12}{'COMMAND':<10}{'WALL S':>8}{'CPU S':>8}{'PEAK MB':>9}")
        for name in inputs:
            data, home = (
                prepare(name, scratch, creditcard, handbook, seed),
                (work or scratch) / name,
            )
            costs: dict[str, list[Cost]] = {}
            for _ in range(runs):
                found = list(on_files(data, home, chosen))
                if address:
                    found += (
                        c for c in on_kafka(data, Run(home, address), chosen) if c[0] in chosen
                    )
                for what, cost in found:
                    costs.setdefault(what, []).append(cost)
            for what, own in costs.items():
                wall, cpu, peak = map(statistics.median, zip(*own, strict=True))
                print(f"{name:<12}{what:<10}{wall:8.2f}{cpu:8.2f}{peak:9.0f}", flush=True)


if __name__ == "__main__":
    main()
