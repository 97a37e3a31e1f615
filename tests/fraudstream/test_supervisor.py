import os
import signal
import subprocess
import sys

import psutil
import pytest

from fraudstream.supervisor import STEADY_AFTER_S, Supervisor
from tests.fraudstream.processes import alive, descendants, eventually, running

SHELL = ("/bin/sh", "-c")

# A parent with a service that has a child of its own, and that takes a moment to stop.
PARENT = """
import contextlib, sys, time
from fraudstream.signals import stop_on_signals
from fraudstream.supervisor import Supervisor
service = '''
trap 'echo stopping; sleep 0.2; echo stopped; exit' TERM
sleep 600 & echo ready; wait
'''
with contextlib.suppress(KeyboardInterrupt), stop_on_signals():
    with Supervisor({"service": [service]}, program=["/bin/sh", "-c"]):
        time.sleep(600)
"""


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def wait_before_restart(supervisor, clock):
    eventually(supervisor.poll)
    ended = clock.now
    while not supervisor.pids:
        clock.now += 0.25
        supervisor.poll()
    return clock.now - ended


def test_a_failing_service_waits_longer_each_time_up_to_a_limit(caplog):
    clock = Clock()
    with Supervisor({"scorer": ["exit 3"]}, program=SHELL, clock=clock) as supervisor:
        waits = [wait_before_restart(supervisor, clock) for _ in range(8)]
        assert waits == [0.5, 1, 2, 4, 8, 16, 30, 30]
        clock.now += STEADY_AFTER_S
        assert wait_before_restart(supervisor, clock) == 0.5
    assert caplog.messages[1] == "The scorer ended with status 3. Restarting it in 1 s."


def test_only_the_service_that_ended_restarts_and_its_children_go_with_it():
    commands = {"scorer": ["sleep 600 & wait"], "monitor": ["exec sleep 600"]}
    with Supervisor(commands, program=SHELL) as supervisor:
        before = supervisor.pids
        scorer = psutil.Process(before["scorer"])
        orphans = eventually(scorer.children)
        scorer.kill()
        assert eventually(supervisor.poll) == ["scorer"]
        eventually(lambda: not alive(orphans), 10)
        eventually(lambda: not supervisor.poll() and "scorer" in supervisor.pids)
        assert supervisor.pids["scorer"] != before["scorer"]
        assert supervisor.pids["monitor"] == before["monitor"]


def test_a_service_that_ignores_the_request_to_stop_is_killed(tmp_path, caplog):
    log = tmp_path / "log"
    commands = {"trainer": ["trap '' TERM; echo $WORD >&2; exec /bin/sleep 600"]}
    with (
        log.open("w") as output,
        Supervisor(commands, {"WORD": "deaf"}, output, grace_s=0.1, program=SHELL) as supervisor,
    ):
        assert eventually(log.read_text) == "deaf\n"
        trainer = psutil.Process(supervisor.pids["trainer"])
    assert not trainer.is_running()
    assert "The trainer did not stop" in caplog.text


def test_a_models_file_in_the_working_folder_does_not_shadow_the_package(tmp_path, monkeypatch):
    (tmp_path / "models.py").write_text("raise SystemExit('shadowed')")
    monkeypatch.chdir(tmp_path)
    log = tmp_path / "log"
    with log.open("w") as output, Supervisor({"it": ["--version"]}, output=output) as supervisor:
        eventually(supervisor.poll)
    assert log.read_text().startswith("fraudstream, version")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_repeated_signals_to_the_group_give_one_orderly_stop(number):
    def hear_hangups():
        signal.signal(signal.SIGHUP, signal.SIG_DFL)

    with running("-c", PARENT, program=[sys.executable], preexec_fn=hear_hangups) as parent:
        assert parent.stdout.readline() == "ready\n"
        started = descendants(parent)
        os.killpg(parent.pid, number)
        assert parent.stdout.readline() == "stopping\n"
        os.killpg(parent.pid, number)
        assert parent.communicate(timeout=30)[0] == "stopped\n"
        assert parent.returncode == 0
    eventually(lambda: not alive(started), 10)


def test_kill_9_of_the_parent_still_lets_services_stop_in_order():
    with running("-c", PARENT, program=[sys.executable], stderr=subprocess.DEVNULL) as parent:
        assert parent.stdout.readline() == "ready\n"
        started = descendants(parent)
        os.killpg(parent.pid, signal.SIGKILL)
        assert parent.communicate(timeout=30)[0] == "stopping\nstopped\n"
    eventually(lambda: not alive(started), 30)
