"""Rerun the five published methods, and print the tables of docs/papers.md.

    python -m benchmarks.papers DATA

DATA holds creditcard.csv (or .gz), german.data, australian.dat and abstract.csv. Each finished
run is kept in the cache, so the command can be stopped and started again. Delete the cache after
changing a recipe or a step.
"""

import math
import time
from pathlib import Path

import click
import platformdirs

from benchmarks.paper_runs import comparisons, printed
from benchmarks.paper_runs.bench import Bench, OutOfTime

TABLES = {
    "printed": printed.against_print,
    "time": printed.by_time,
    "stratified": printed.stratified,
    "steps": comparisons.compared,
    "search": comparisons.searched,
}


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--table", "tables", type=click.Choice(TABLES), multiple=True, default=[*TABLES])
@click.option(
    "--cache",
    type=click.Path(file_okay=False, path_type=Path),
    default=platformdirs.user_cache_path("fraudstream") / "papers",
)
@click.option("--seconds", default=math.inf, help="Start no new run after this long.")
def main(data: Path, tables: tuple[str, ...], cache: Path, seconds: float) -> None:
    bench = Bench(data, cache, time.monotonic() + seconds)
    for name in tables:
        try:
            head, *rows = TABLES[name](bench)
        except OutOfTime as stop:
            raise click.ClickException(f"Stopped before {stop}. Run it again to go on.") from None
        for cells in (head, ["---"] * len(head), *rows):
            print("| " + " | ".join(cells) + " |")
        print()


if __name__ == "__main__":
    main()
