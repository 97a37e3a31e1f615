import os
import signal
import socket
import subprocess

import psutil

from fraudstream.broker import find
from fraudstream.supervisor import PROGRAM
from tests.fraudstream.processes import alive, descendants, eventually, running


def refusal(*arguments):
    result = subprocess.run([*PROGRAM, *arguments], capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    return result.stderr


def services(up, count):
    """The processes of the services, once `count` of them run."""
    return eventually(lambda: len(found := descendants(up, "run")) == count and found)


def test_up_replaces_what_dies_and_leaves_nothing_behind_however_it_ends(tmp_path):
    with running("up", "--home", tmp_path) as up:
        services(up, 4)
        address = find(tmp_path)
        assert "already runs" in refusal("up", "--home", tmp_path)
        [monitor] = descendants(up, "monitor")
        monitor.kill()
        eventually(lambda: descendants(up, "monitor") not in ([], [monitor]))
        orphans = descendants(up)
        up.kill()

    with running("up", "--home", tmp_path) as up:
        before = services(up, 4)
        assert find(tmp_path) == address
        eventually(lambda: not alive(orphans))

        # The broker dies, and its port is taken before `up` can start it again.
        [kafka] = descendants(up, "kafka.Kafka")
        up.send_signal(signal.SIGSTOP)
        kafka.kill()
        eventually(lambda: not alive([kafka]) and not find(tmp_path))
        with socket.create_server(("127.0.0.1", int(address.split(":")[1]))):
            up.send_signal(signal.SIGCONT)
            moved = eventually(lambda: find(tmp_path))
        assert moved != address
        eventually(lambda: not alive(before))
        for service in services(up, 4):
            assert service.environ()["FRAUDSTREAM_BOOTSTRAP_SERVER"] == moved

        started, running_services = descendants(up), services(up, 4)
        [kafka] = descendants(up, "kafka.Kafka")
        while up.poll() is None:
            os.killpg(up.pid, signal.SIGINT)
            assert alive([kafka]) or not alive(running_services)
            psutil.wait_procs([kafka], 0.05)
    assert not alive(started)
    assert (tmp_path / "broker" / "data" / ".kafka_cleanshutdown").exists()


def test_up_on_the_users_kafka_starts_no_broker_and_shows_no_property(tmp_path, bootstrap, prefix):
    flags = ["--home", tmp_path, "-b", bootstrap, "--prefix", prefix, "-X", "client.id=private"]
    with running("up", "--scorers", 2, *flags) as up:
        started = services(up, 5)
        assert len(descendants(up, "scorer")) == 2
        assert not any("private" in " ".join(each.cmdline()) for each in started)
        up.terminate()
        assert up.wait(60) == 0
    assert not alive(started)
    assert not (tmp_path / "broker").exists()
