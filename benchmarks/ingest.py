"""Messages a second through `run ingest`, on a backlog of 8 partitions keyed by id.

python benchmarks/ingest.py --home DIR [--messages 500000]

They are simulated, nested and about 330 bytes, with numbers of 100,000 cards to turn into tokens.
"""

import json
import time
from pathlib import Path

import click
import numpy as np
from live_run import cpu_s, peak_mb, running, train_on_simulated

from streams.kafka import produce

MESSAGE = (
    '{"id":"pay-%d","at":%d,"amount":%.2f,"currency":"EUR","status":"authorised",'
    '"payer":{"pan":"4000000000%06d","country":"FR","wallet":null},'
    '"shop":{"id":"M%06d","name":"Corner Shop","city":"Lyon"},"category":"grocery",'
    '"distance_km":3.5,"device_risk":48.1,"network_risk":52.7,"behaviour_score":0.125}'
)
PATHS = ("time=at", "card=payer.pan", "merchant=shop.id")


@click.command(help=__doc__)
@click.option("--home", type=click.Path(path_type=Path), required=True)
@click.option("--messages", default=500_000)
def main(home: Path, messages: int) -> None:
    train_on_simulated(home)
    with running(home) as run:
        topic, producer = run.own_topic(8), run.kafka.producer()
        for n, card in enumerate(np.random.default_rng(0).integers(0, 100_000, messages).tolist()):
            value = MESSAGE % (n, 1_738_000_000_000 + n, card / 100, card, n % 10_000)
            produce(producer, topic, value.encode(), b"%d" % n)
        assert producer.flush(120) == 0
        done = run.committed(run.kafka.names.ingest_id(topic), topic)
        ingest = run.start("ingest", topic, "--from-beginning", *(f"--field={p}" for p in PATHS))
        run.until(done, 0.05)
        first, cpu, wall = done(), cpu_s(ingest), time.monotonic()
        run.until(lambda: done() == messages, 0.1)
        figures = {
            "a_second": (messages - first) / (time.monotonic() - wall),
            "a_cpu_second": (messages - first) / (cpu_s(ingest) - cpu),
            "peak_mb": peak_mb(ingest),
        }
    print(json.dumps({name: round(figure) for name, figure in figures.items()}))


if __name__ == "__main__":
    main()
