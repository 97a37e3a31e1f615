"""Timing what stands before and behind the scorer, each alone: `replay`, and the monitor."""

import time

import numpy as np
from confluent_kafka import Message

from benchmarks.live_run import command, cpu_s
from fraudstream.supervisor import PROGRAM
from streams import topics


def replay(heat):
    """Its figures, and the labels that it sent. Only `wall_s` has start-up and the file's check."""
    started, total = time.monotonic(), len(heat.work.values)
    command(heat.context, "replay", heat.work.file, "--speed", "max")
    wall_s = time.monotonic() - started
    sent, labels = heat.read(heat.names.transactions), heat.read(heat.names.labels)
    assert len(sent) == len(labels) == total, "replay lost or repeated some"
    stamps_ms = [record.timestamp()[1] for record in (*sent, *labels)]
    rate = total / (max(stamps_ms) - min(stamps_ms)) * 1000
    return {"rate": rate, "wall_s": wall_s, "of": total}, list(map(Message.value, labels))


def monitor(heat, labels):
    """From the end of its start-up until its ledger holds all the features that a scorer left.

    It idles for up to a second before its last save. So its rate is that of the time in which it
    did the first nine tenths of its work, as its CPU time tells. `wall_s` is the whole.
    """
    heat.kafka.send(heat.names.labels, labels)
    ledger, total = heat.context.ledger(heat.context.store.schema()), len(heat.work.values)
    ends = topics.offsets(heat.kafka, topics.places(heat.kafka, heat.names.features))

    def saved():
        samples.append((time.monotonic(), cpu_s(process)))
        reached = {(topic, number): at for topic, number, at in ledger.progress().offsets}
        return all(reached.get(place, 0) >= end for place, end in ends.items())

    process = heat.launch([*PROGRAM, "run", "monitor"])
    heat.until(lambda: "Watching for drift." in heat.log.read_text(), 0.005)
    samples = []
    heat.until(saved, 0.02)
    wall_s, own_s = (np.array(samples) - samples[0]).T
    heat.stop()
    assert sum(map(len, ledger.all_entries())) == total, "the ledger lost or repeated some"
    rate = 0.9 * total / wall_s[own_s.searchsorted(0.9 * own_s[-1])]
    return {"rate": rate, "cpu_us": own_s[-1] / total * 1e6, "wall_s": wall_s[-1], "of": total}
