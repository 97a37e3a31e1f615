"""Timing contenders while they work off a backlog."""

import time

import numpy as np

from benchmarks.live_run import cpu_s
from benchmarks.race.track import HEAD


def work_off(track, heat, cap_s=None):
    """Time the heat's processes, from when the backlog shows to their last decision.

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

    before_s, start = spent_s(), time.time()
    gate.commit_transaction()
    # Reading only afterwards leaves both cores to the contender and the broker.
    heat.until(lambda: heat.written() >= total or (cap_s and time.time() > start + cap_s), 0.1)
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
        "rate": timed / seconds.max(),
        "decided": len(records),
        "of": total,
        "cpu_us": own_s / timed * 1e6,
        "broker_cpu_us": broker_s / timed * 1e6,
        "largest_gap": gap,
    }
