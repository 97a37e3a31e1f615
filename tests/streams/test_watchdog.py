import subprocess
import sys

from streams.watchdog import CHECKS, Stalls

ONE, OTHER = ("topic", 0), ("topic", 1)


def first_stall(checks):
    stalls = Stalls()
    return next((n for n, check in enumerate(checks) if stalls.check(*check)), None)


def test_only_lag_without_progress_is_a_stall():
    assert first_stall([({ONE: 5}, {ONE: 6})] * 200) == CHECKS
    assert first_stall([({ONE: 5}, {ONE: 5})] * 200) is None
    assert first_stall([({ONE: n // 3}, {ONE: 999}) for n in range(200)]) is None


def test_a_partition_may_wait_its_turn_but_not_for_ever():
    checks = [({ONE: 5, OTHER: n}, {ONE: 6, OTHER: 999}) for n in range(200)]
    assert 5 * CHECKS < first_stall(checks) < 200


def test_a_service_lives_while_it_beats_and_ends_when_it_hangs():
    program = """
import time, types
from streams import watchdog
watchdog.STALL_S = 0.6
with watchdog.Watchdog(types.SimpleNamespace(address="here"), dict, "been stuck") as dog:
    for _ in range(50):
        dog.beat()
        time.sleep(0.02)
    print("lived", flush=True)
    time.sleep(30)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "lived\n")
    assert "has been stuck" in result.stderr
