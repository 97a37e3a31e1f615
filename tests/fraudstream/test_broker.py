import os
import signal
import socket
import stat

import psutil
import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from fraudstream.broker import find, local_broker
from fraudstream.kafka_node import KafkaNode
from models.errors import UserError
from tests.fraudstream.processes import alive, descendants, eventually, running


def send(address, value):
    admin = AdminClient({"bootstrap.servers": address})
    admin.create_topics([NewTopic("kept", 1)])["kept"].result(30)
    producer = Producer({"bootstrap.servers": address})
    producer.produce("kept", value)
    assert producer.flush(30) == 0


def receive(address):
    with Consumer({"bootstrap.servers": address, "group.id": "reader"}) as consumer:
        consumer.assign([TopicPartition("kept", 0, 0)])
        return consumer.poll(30).value()


def test_two_commands_share_one_broker_and_the_survivor_takes_it_over(tmp_path, cache):
    home = tmp_path / "a home, é"
    with running("broker", "--home", home) as one, running("broker", "--home", home) as other:
        address = one.stdout.readline().strip()
        assert other.stdout.readline().strip() == address == find(home)
        owner, guest = (one, other) if descendants(one, "kafka.Kafka") else (other, one)
        assert not descendants(guest)
        [kafka] = descendants(owner, "kafka.Kafka")
        listening = [c for c in kafka.net_connections() if c.status == psutil.CONN_LISTEN]
        assert {each.laddr.ip for each in listening} == {"127.0.0.1"}
        assert stat.S_IMODE((home / "broker").stat().st_mode) == 0o700

        with local_broker(home, cache) as reused:
            assert reused == address
        with pytest.raises(UserError, match=f"runs at {address}"), local_broker(home, cache, 1):
            pass
        send(address, b"before the crash")

        first = descendants(owner)
        owner.kill()
        eventually(lambda: not alive(first))
        assert eventually(lambda: find(home)) == address
        assert receive(address) == b"before the crash"

        second = descendants(guest)
        os.killpg(guest.pid, signal.SIGINT)
        assert guest.wait(60) == 0
    assert not alive(second)
    assert (home / "broker" / "data" / ".kafka_cleanshutdown").exists()

    # The files are still there, and another program now has the port.
    with socket.create_server(("127.0.0.1", int(address.split(":")[1]))):
        assert (home / "broker" / "address").read_text() == address
        assert find(home) is None


def test_looking_for_a_broker_creates_nothing(tmp_path):
    assert find(tmp_path / "home") is None
    assert not list(tmp_path.iterdir())


def test_a_port_in_use_is_refused(tmp_path, cache):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        refusal = pytest.raises(UserError, match=f"Port {port} is in use")
        with refusal, local_broker(tmp_path, cache, port):
            pass


def test_a_broker_that_cannot_start_shows_the_end_of_its_log(tmp_path, cache):
    node = KafkaNode(tmp_path, cache, {"num.io.threads": "many"})
    with pytest.raises(UserError, match=r"(?s)kafka\.log ends:.*many.*num\.io\.threads"):
        node.start()
    assert not node.running
