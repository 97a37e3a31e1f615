"""Time and memory of a whole `replay` of creditcard.csv, and of a file ten times its size.

python benchmarks/long_replay.py creditcard.csv --home DIR

It trains in DIR unless a model is there. It writes 1.5 GB to the temporary folder, and 2.5 GB to
the home's broker.
"""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import click
from live_run import command, running
from reading import write_copies

from fraudstream.context import Context
from fraudstream.supervisor import PROGRAM


@click.command(help=__doc__)
@click.argument("file", type=click.Path(exists=True, path_type=Path))
@click.option("--home", type=click.Path(path_type=Path), required=True)
def main(file: Path, home: Path) -> None:
    if not Context(home).store.active():
        command(Context(home), "train", file, "--until", 30_000)
    with tempfile.TemporaryDirectory() as folder, running(home) as run:
        write_copies(file, tenfold := Path(folder) / "tenfold.csv", 10)
        for copies, path in ((1, file), (10, tenfold)):
            line, started = [*PROGRAM, "replay", path, "--speed", "max"], time.monotonic()
            process = subprocess.Popen(line, env=run.context.child_environment())
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0
            figures = {
                "copies": copies,
                "seconds": round(time.monotonic() - started, 1),
                "cpu_s": round(usage.ru_utime + usage.ru_stime, 1),
                "peak_mb": round(usage.ru_maxrss / 1024),
            }
            print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
