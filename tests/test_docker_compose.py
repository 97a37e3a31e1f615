"""docker-compose.yml, as far as it can be tested with no Docker engine."""

import contextlib
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from confluent_kafka import Consumer, TopicPartition

from fraudstream.kafka_node import SINGLE_NODE, KafkaNode, free_ports
from fraudstream.kafka_runtime import KAFKA_VERSION
from fraudstream.supervisor import PROGRAM
from tests.fraudstream.processes import eventually, running

COMPOSE_FILE = Path(__file__).parent.parent / "docker-compose.yml"
LONG_RUNNING = ("scorer", "monitor", "trainer", "dashboard")
QUICK_RECIPE = """
folds = 2
static = [{ use = "default-trees", trees = 10, extra_trees = 5 }]
sequence = [{ use = "default-network" }]
"""


@pytest.fixture(scope="module")
def services():
    """The services as Compose itself reads them."""
    for compose in (["docker-compose"], ["docker", "compose"]):
        if shutil.which(compose[0]):
            version = subprocess.run([*compose, "version"], capture_output=True, text=True)
            if version.stdout.startswith("Docker Compose"):
                break
    else:
        pytest.skip("Docker Compose 2 or later is not installed")
    options = ["--file", COMPOSE_FILE, "--profile", "*", "config", "--format", "json"]
    return json.loads(subprocess.check_output([*compose, *options]))["services"]


def broker_properties(services):
    """What the official image makes of the container's variables."""
    return {
        name.removeprefix("KAFKA_").lower().replace("_", "."): value
        for name, value in services["kafka"]["environment"].items()
        if name != "KAFKA_HEAP_OPTS"
    }


def test_ports_are_published_on_loopback_only(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_the_broker_keeps_its_data_on_a_volume_and_as_long_as_the_local_one(services):
    kafka, properties = services["kafka"], broker_properties(services)
    assert kafka["image"] == f"apache/kafka:{KAFKA_VERSION}"
    assert [volume["target"] for volume in kafka["volumes"]] == [properties["log.dirs"]]
    for key in ("log.retention.ms", "offsets.retention.minutes", "auto.create.topics.enable"):
        assert properties[key] == SINGLE_NODE[key]


def test_the_commands_and_health_checks_work_on_the_files_broker(services, tmp_path, cache):
    inner, host, controller = (f"127.0.0.1:{port}" for port in free_ports(3))
    moves = {
        "//:19092": f"//{inner}",
        "kafka:19092": inner,
        "127.0.0.1:9092": host,
        "//:9092": f"//{host}",
        "localhost:9093": controller,
        "/var/lib/kafka/data": "data",
        "0.0.0.0": "127.0.0.1",
    }

    def moved(text, name=""):
        if text == "8470":
            return "0"
        for old, new in (moves | {"/tmp/heartbeat": f"{name}.heartbeat"}).items():
            text = text.replace(old, new)
        return text

    def setting(name):
        own = {key: moved(value) for key, value in services[name]["environment"].items()}
        return {"env": os.environ | own | {"FRAUDSTREAM_HOME": "home"}, "cwd": tmp_path}

    def one_shot(name, *arguments):
        program, *command = services[name]["entrypoint"]
        assert program == "fraudstream"
        subprocess.run([*PROGRAM, *command, *arguments], check=True, **setting(name))

    def healthy(name):
        kind, check = services[name]["healthcheck"]["test"]
        assert kind == "CMD-SHELL"
        result = subprocess.run(moved(check, name), shell=True, capture_output=True, cwd=tmp_path)
        return result.returncode == 0

    simulate = ["simulate", "--out", "sample.csv", "--cards", "300", "--days", "20"]
    subprocess.run([*PROGRAM, *simulate], check=True, cwd=tmp_path)
    header, *rows = (tmp_path / "sample.csv").read_text().splitlines(keepends=True)
    (tmp_path / "old.csv").write_text("".join([header, *rows[:-50]]))
    (tmp_path / "new.csv").write_text("".join([header, *rows[-50:]]))
    (tmp_path / "quick.toml").write_text(QUICK_RECIPE)
    one_shot("train", "old.csv", "--label-delay", "0", "--recipe", "quick.toml")

    node = KafkaNode(tmp_path / "kafka", cache)
    node.properties = {key: moved(value) for key, value in broker_properties(services).items()}
    with node, contextlib.ExitStack() as started:
        for name in LONG_RUNNING:
            assert not healthy(name)
            command = [moved(word, name) for word in services[name]["command"]]
            started.enter_context(running(*command, **setting(name)))
        one_shot("replay", "new.csv", "--speed", "max")
        with Consumer({"bootstrap.servers": host, "group.id": "host"}) as consumer:
            partitions = consumer.list_topics(timeout=30).topics["fraud.decisions"].partitions
            consumer.assign([TopicPartition("fraud.decisions", each, 0) for each in partitions])
            ids = {json.loads(message.value())["id"] for message in consumer.consume(50, 90)}
        assert len(ids) == 50
        eventually(lambda: all(map(healthy, LONG_RUNNING)))

    for name in LONG_RUNNING:
        os.utime(tmp_path / f"{name}.heartbeat", (time.time() - 31,) * 2)
        assert not healthy(name)
