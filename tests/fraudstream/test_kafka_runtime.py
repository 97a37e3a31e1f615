import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from fraudstream import kafka_runtime
from models.errors import UserError


@pytest.fixture
def no_network(monkeypatch):
    """Every download goes to a port of ours that refuses connections."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name in ("https_proxy", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{closed.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        yield


def java_that_says(folder, version):
    program = folder / "bin" / "java"
    program.parent.mkdir(parents=True)
    program.write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\" 2025-04-15' >&2\n")
    program.chmod(0o755)
    return program


def test_an_interrupted_fetch_starts_over_and_concurrent_ones_fetch_once(tmp_path, monkeypatch):
    def interrupted(folder, scratch):
        (folder / "half.jar").touch()
        raise KeyboardInterrupt

    def slow(folder, scratch):
        time.sleep(0.1)
        (folder / "whole.jar").touch(exist_ok=False)
        fetches.append(folder)

    def names(cache):
        return [jar.name for jar in kafka_runtime.jars(cache).glob("*.jar")]

    fetches = []
    monkeypatch.setattr(kafka_runtime, "_fetch_jars", interrupted)
    with pytest.raises(KeyboardInterrupt):
        kafka_runtime.jars(tmp_path)
    monkeypatch.setattr(kafka_runtime, "_fetch_jars", slow)
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(names, [tmp_path] * 4)) == [["whole.jar"]] * 4
    assert len(fetches) == 1


def test_no_network_for_the_jars_says_what_to_do(tmp_path, no_network):
    with pytest.raises(UserError, match=r"(?s)could not be downloaded.*-b HOST:PORT"):
        kafka_runtime.jars(tmp_path)


@pytest.mark.parametrize(
    ("version", "chosen"),
    [("17.0.15", "home"), ("25", "home"), ("11.0.2", "path"), ("1.8.0_392", "path")],
)
def test_java_home_comes_first_unless_it_is_too_old(tmp_path, monkeypatch, version, chosen):
    java_that_says(tmp_path / "home", version)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", str(java_that_says(tmp_path / "path", "21.0.1").parent))
    assert kafka_runtime.java(tmp_path) == tmp_path / chosen / "bin" / "java"


def test_no_java_and_no_network_says_what_to_do(tmp_path, monkeypatch, no_network):
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(java_that_says(tmp_path / "old", "11.0.2").parent))
    with pytest.raises(UserError, match=r"(?s)needs Java 17.*Install Java"):
        kafka_runtime.java(tmp_path)
