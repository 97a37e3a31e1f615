"""Timing contenders while they work off a backlog."""

import time
from functools import partial

import numpy as np

from benchmarks.live_run import cpu_s
from benchmarks.race.track import HEAD


def work_off(track, heat, cap_s=None):
    """Time the heat's processes, from when the backlog shows until their last decision does.

    The backlog waits in an open transaction until they have decided its head. With `cap_s`, they
    are stopped after that long, and judged by what they had committed.
    """
    total, decisions = len(heat.work.values), heat.names.decisions
    heat.send(0, HEAD)
    gate = heat.producer(
        transactional_id=f"{heat.names.prefix}.gate", **{"transaction.timeout.ms": 600_000}
    )
    gate.init_transactions()
    gate.begin_transaction()
    heat.produce(gate, HEAD, total)
    gate.flush()
    heat.until(lambda: heat.written() >= HEAD, 0.05)
    time.sleep(0.2)

    def spent_s():
        return np.array([sum(map(cpu_s, heat.services)), cpu_s(track.broker)])

    def reached(share):
        return heat.written() >= share * total or (cap_s and time.time() > start + cap_s)

    before_s, start = spent_s(), time.time()
    gate.commit_transaction()
    # Reading only afterwards leaves both cores to the contender and the broker.
    for share, every_s in ((0.9, 0.1), (1, 0.005)):
        heat.until(partial(reached, share), every_s)
    seen_s = time.time() - start
    if finished := heat.written() >= total:
        time.sleep(0.1)  # Markers count too, so the last few decisions may be on their way.
    own_s, broker_s = spent_s() - before_s
    if not finished:
        heat.stop()
    records = heat.read(decisions, total * finished)
    heat.stop()
    _, gap, _ = heat.check(records)
    seconds = np.array([record.timestamp()[1] for record in records]) / 1000 - start
    timed = int((seconds > 0).sum())
    assert timed, "nothing was decided in time"
    return {
        "rate": timed / max(seconds.max(), seen_s * finished),
        "decided": len(records),
        "of": total,
        "cpu_us": own_s / timed * 1e6,
        "broker_cpu_us": broker_s / timed * 1e6,
        "largest_gap": gap,
    }
