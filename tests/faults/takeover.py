"""How long a new scorer takes to resume after kill -9: python -m tests.faults.takeover"""

import json
import os
import tempfile
import time
from pathlib import Path

import click

from fraudstream.broker import local_broker
from fraudstream.context import Context
from fraudstream.signals import stop_on_signals
from streams import topics
from streams.reader import Reader
from tests.faults.load import Load, prepare
from tests.homes import Home, eventually

PARTITIONS = 8
PROBE_ROWS = 200


def resumed_after_s(home, kafka, load, scorer):
    """From the kill until a `read_committed` consumer has a new decision of every partition."""
    with Reader.of(kafka, kafka.names.decisions, from_beginning=False) as reader:
        scorer.kill()
        killed_at, waiting = time.monotonic(), set(range(PARTITIONS))
        (successor,) = home.serve("scorer")
        load.send(PROBE_ROWS)
        while waiting:
            assert time.monotonic() < killed_at + 300, "no scorer resumed"
            waiting -= {record.partition for record in reader.poll(0.05)}
        return round(time.monotonic() - killed_at, 1), successor


@click.command(context_settings={"show_default": True})
@click.option("--cards", default=100_000)
@click.option("--days", default=15, help="A card has about two transactions a day.")
@click.option("--kills", default=5)
def main(cards, days, kills):
    """The new scorer is started at the kill, so its start-up counts."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with stop_on_signals(), tempfile.TemporaryDirectory(prefix="fraudstream-takeover-") as name:
        folder = Path(name)
        file = prepare(Home(folder / "home"), folder, cards, days, 1, history_days=2)
        with (
            local_broker(folder / "home", Context(folder).cache) as address,
            Home(folder / "home", address) as home,
        ):
            kafka, seconds = home.context.kafka(), []
            load, (scorer,) = Load(home, file, PARTITIONS), home.serve("scorer")
            inputs, group = topics.places(kafka, kafka.names.transactions), kafka.names.scorer_group

            def scored():
                return topics.group_offsets(kafka, group, inputs) == topics.offsets(kafka, inputs)

            load.send(load.left - kills * PROBE_ROWS)
            for _ in range(kills):
                load.flush()
                eventually(scored, 1200)
                taken_s, scorer = resumed_after_s(home, kafka, load, scorer)
                seconds.append(taken_s)
            rows = load.sent + len(home.context.ledger(home.context.store.schema()).history())
    click.echo(json.dumps({"cards": cards, "rows_in_state": rows, "seconds": seconds}))


if __name__ == "__main__":
    main()
