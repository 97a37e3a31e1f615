"""What a peer is told on its command line: where to work, with whose scoring code, and how."""

import gc
import json
import site
import sys
from pathlib import Path
from types import SimpleNamespace

from benchmarks.peers import plain_cards, plain_code

job = SimpleNamespace(**json.loads(sys.argv[1]))
HOME = Path(job.home)
INPUT, OUTPUT, GROUP = (f"{job.prefix}.{name}" for name in ("transactions", "decisions", "peer"))


def scoring():
    """What turns a batch of transactions' messages into their decisions' messages."""
    if not job.own_code:
        return plain_code.Scoring(HOME, job.threads, job.chunk)
    # Last on the path, so that it lends only what the peers' environment lacks.
    site.addsitedir(job.own_packages)
    from benchmarks.peers import own_code

    return own_code.Scoring(HOME)


def card_scoring():
    return plain_cards.Cards(HOME, job.threads, job.chunk)


def calm_collector():
    gc.freeze()
    gc.set_threshold(job.gc_threshold, 20, 20)


def consumer_settings():
    return {
        "fetch.queue.backoff.ms": job.backoff_ms,
        "fetch.wait.max.ms": job.fetch_wait_ms,
        "max.partition.fetch.bytes": job.fetch_bytes,
        "socket.nagle.disable": True,
    }


def producer_settings():
    return {
        "linger.ms": job.linger_ms,
        "retry.backoff.ms": 1,
        "batch.num.messages": 100_000,
        "partitioner": "murmur2_random",
        "socket.nagle.disable": True,
    }
