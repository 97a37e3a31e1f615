"""The real program in a child process, with traps at the worst moments to be killed.

A trap is a file that names a signal. The first process to pass its point takes the file and sends
itself the signal. Children are forked from a server that has done the imports, which take seconds.
"""

import json
import multiprocessing
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np

from fraudstream import cli
from models import store
from models.window_log import WindowLog, row_dtype
from streams import watchdog
from streams.kafka import Kafka
from streams.monitor import service as _monitor  # noqa: F401
from streams.scorer import partition
from streams.scorer.committer import Committer
from streams.scorer.partition import Partition
from streams.scorer.state import PartitionState
from training.entries import Entries
from training.ledger import Ledger, Shelf

# The first use of numba and of Arrow takes a second too.
WindowLog(1, None).append(np.zeros(1, row_dtype(1)))
Entries.none(1).table()

# Each is sprung just before the call.
POINTS = {
    "open transaction": (Committer, "_finish", lambda self: self._producer.flush(5)),
    "committed": (PartitionState, "trim", None),
    "restore": (PartitionState, "_take", None),
    "ledger written": (Ledger, "save_progress", None),
    "ledger file written": (Shelf, "_merge", None),
    "version half written": (store, "write_atomically", None),
}


def main(arguments, log, traps, sabotage):
    output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(output, 1)
    os.dup2(output, 2)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    for point, (owner, name, prepare) in POINTS.items():
        _set_trap(Path(traps) / point, owner, name, prepare)
    if sabotage:
        SABOTAGE[sabotage]()
    sys.argv = ["fraudstream", *arguments]
    cli.main()


def _end_with_parent():
    multiprocessing.parent_process().join()
    os._exit(1)


def _set_trap(trap, owner, name, prepare):
    original = getattr(owner, name)

    def trapped(first, *rest):
        # Of a version's files the manifest is the last, so the others are there by then.
        if owner is not store or first.name == "manifest.json":
            with suppress(FileNotFoundError):
                number = int(trap.read_text())
                if prepare:
                    prepare(first)
                trap.rename(trap.with_name(f"sprung-{os.getpid()}"))
                os.kill(os.getpid(), number)
        return original(first, *rest)

    setattr(owner, name, trapped)


class _WithoutTransactions:
    """An at-least-once producer: the output goes first, and the checkpoint at the commit."""

    def __init__(self, producer, offsets):
        self._producer, self._offsets, self._held = producer, offsets, []
        self.init_transactions = offsets.init_transactions
        self.poll, self.flush = producer.poll, producer.flush

    def produce(self, topic, *arguments, **options):
        if topic.endswith((".state", ".checkpoints")):
            self._held.append(lambda: self._producer.produce(topic, *arguments, **options))
        else:
            self._producer.produce(topic, *arguments, **options)

    def send_offsets_to_transaction(self, offsets, group, timeout_s):
        self._sent = offsets, group, timeout_s

    def commit_transaction(self, timeout_s):
        while self._held:
            self._held.pop(0)()
        self._producer.flush(timeout_s)
        # Only the offsets, which the harness follows, are in a transaction.
        self._offsets.begin_transaction()
        self._offsets.send_offsets_to_transaction(*self._sent)
        self._offsets.commit_transaction(timeout_s)

    def __getattr__(self, _):
        return lambda *_: None


def _switch_off_transactions():
    plain = Kafka.producer
    Kafka.producer = lambda kafka, transactional_id=None, **more: (
        _WithoutTransactions(plain(kafka), plain(kafka, transactional_id))
        if transactional_id
        else plain(kafka, **more)
    )


def _switch_off_restore():
    """The offset is restored, but the rows come back as those of no card."""
    take = PartitionState._take

    def forget(self, header, rows):
        rows = rows.copy()
        rows["card"] = 0
        return take(self, header, rows)

    PartitionState._take = forget


def _tamper(alter):
    """Each batch's decisions pass through `alter`."""
    encoded = partition.decide

    def decide(*arguments):
        decided = encoded(*arguments)
        alter(decided.decisions)
        return decided

    partition.decide = decide


def _lose(decisions):
    del decisions[-1:]


def _misstate(decisions):
    decisions[-1:] = [json.dumps(json.loads(d) | {"score": 0.5}).encode() for d in decisions[-1:]]


def _stall():
    """A scorer that stays in its group and scores nothing."""
    watchdog.STALL_S = 4.0
    Partition.process = lambda *_: None


SABOTAGE = {
    "transactions": _switch_off_transactions,
    "restore": _switch_off_restore,
    "progress": _stall,
    "decisions": lambda: _tamper(_lose),
    "scores": lambda: _tamper(_misstate),
}
