import gc
import json
import logging
import signal
import time
from pathlib import Path

import click

from benchmarks import race
from benchmarks.race.contenders import NAMES, Lineup
from benchmarks.race.report import Report
from benchmarks.race.sections import LATENCY_CASES, Race
from benchmarks.race.track import open_track
from benchmarks.race.works import Works
from fraudstream.context import Context

SECTIONS = ("throughput", "cards", "latency", "scaling", "pipeline")
FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)


@click.command(help=race.__doc__)
@click.argument("creditcard", type=FILE)
@click.argument("handbook", type=FILE)
@click.argument("sections", nargs=-1, type=click.Choice(SECTIONS))
@click.option("--only", multiple=True, type=click.Choice(NAMES), help="Race only these.")
@click.option("--runs", default=5, show_default=True, type=click.IntRange(1))
@click.option(
    "--case", "cases", multiple=True, type=click.Choice(LATENCY_CASES), help="Only these latencies."
)
@click.option(
    "--seconds",
    default=6.0,
    show_default=True,
    type=click.FloatRange(2, 19),
    help="Of each latency's load.",
)
@click.option("--set", "overrides", multiple=True, metavar="KEY=JSON", help="A peer's setting.")
@click.option(
    "--work",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="Keeps models, messages, the peers and every run's figures.  [default: in the cache]",
)
def main(creditcard, handbook, sections, only, runs, cases, seconds, overrides, work):
    logging.basicConfig(format="%(message)s")
    logging.getLogger("benchmarks").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A collection over the loaded messages would stall the load's sender.
    gc.disable()
    work = work or Context(Path()).cache / "race"
    work.mkdir(parents=True, exist_ok=True)
    works, raw = Works(work, creditcard, handbook), work / time.strftime("runs-%Y%m%d-%H%M%S.json")
    pairs = (text.partition("=") for text in overrides)
    lineup = Lineup(work, {key: json.loads(value) for key, _, value in pairs})
    with open_track(work) as track:
        track.warm_up(works["reference"])
        one = Race(track, works, lineup, Report(raw), only, runs, cases or LATENCY_CASES, seconds)
        for section in sections or SECTIONS:
            getattr(one, section)()
    print(f"\nEvery run is in {raw}.")


main()
