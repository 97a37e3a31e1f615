import math

import numpy as np
import pytest

from streams.monitor.clock import Clock

FAR_S = 1e9


@pytest.mark.parametrize("start_s", [-math.inf, 1000.0])
@pytest.mark.parametrize(
    "times", [[FAR_S], [FAR_S, 1001.0], [1001.0, FAR_S], [1001.0] * 20 + [FAR_S]]
)
def test_a_stray_time_does_not_move_the_clock_even_as_a_partitions_first(start_s, times):
    clock = Clock(2, start_s, history_end_s=1000.0)
    for time_s in times:
        clock.see(0, np.array([time_s]), wall_s=0)
    assert clock.tick(wall_s=100, behind=set()) < 1002


def test_the_clock_follows_a_real_leap():
    clock = Clock(1, 1000.0)
    clock.see(0, FAR_S + np.arange(3), wall_s=0)
    assert clock.tick(wall_s=0, behind=set()) == FAR_S + 2
