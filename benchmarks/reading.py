"""Time and memory of reading creditcard.csv, and of streaming a file ten times its size.

python benchmarks/reading.py creditcard.csv

It takes the unpacked file, and writes 1.5 GB to the temporary folder. Each figure is taken in a
process of its own, after its imports.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd

from models.schema import Schema
from models.tokens import Tokens
from replay.files import read, stream

SCHEMA = Schema(
    numeric=(*(f"V{n}" for n in range(1, 29)), "Amount"),
    time="Time",
    amount="Amount",
    label="Class",
)
TOKENS = Tokens(b"a key for this benchmark")
WAYS = {
    "pandas.read_csv": lambda path: len(pd.read_csv(path)),
    "read": lambda path: len(read(path, SCHEMA, TOKENS)),
    "stream": lambda path: sum(map(len, stream(path, SCHEMA, TOKENS))),
}


def measure(way: str, path: Path) -> str:
    wall, cpu = time.perf_counter(), time.process_time()
    rows = WAYS[way](path)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{way:<16} {rows:>10,} rows {wall:6.2f} s {cpu:6.2f} s of CPU {peak_mb:5.0f} MB"


def write_copies(source: Path, target: Path, copies: int) -> None:
    """The file again and again, each time two days later."""
    with target.open("w") as out:
        for copy in range(copies):
            with source.open() as lines:
                header = next(lines)
                out.write("" if copy else header)
                for line in lines:
                    seconds, rest = line.split(",", 1)
                    out.write(f"{int(float(seconds)) + copy * 172800},{rest}")


def main() -> None:
    path, spawn = Path(sys.argv[1]), multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool,
    ):
        for way in WAYS:
            print(pool.submit(measure, way, path).result())
        write_copies(path, tenfold := Path(folder) / "tenfold.csv", 10)
        print(pool.submit(measure, "stream", tenfold).result())


if __name__ == "__main__":
    main()
