"""One Apache Kafka process, both broker and controller, that listens on loopback."""

from __future__ import annotations

import base64
import contextlib
import socket
import subprocess
import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path

from fraudstream.kafka_runtime import java_command
from fraudstream.tether import Tethered
from models.errors import UserError

HOST = "127.0.0.1"
START_TIMEOUT_S = 120

SINGLE_NODE = {
    "node.id": "1",
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,CLIENTS:PLAINTEXT",
    "inter.broker.listener.name": "CLIENTS",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "transaction.state.log.num.partitions": "1",
    "group.initial.rebalance.delay.ms": "0",
    # This broker may hold the only copy of a transaction, and be switched off for weeks. Kafka's
    # 7 days would then drop records that nobody has scored, and the offsets of those that were.
    "log.retention.ms": "-1",
    "offsets.retention.minutes": str(2**31 - 1),
    # Compacted and deleted records give their space back a segment at a time.
    "log.segment.bytes": str(128 * 2**20),
    "log.cleaner.dedupe.buffer.size": str(16 * 2**20),
    "offsets.topic.segment.bytes": str(16 * 2**20),
    "transaction.state.log.segment.bytes": str(16 * 2**20),
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": "1000",
    # After a crash, the node cannot register again until its last session has run out.
    "broker.session.timeout.ms": "4000",
    "broker.heartbeat.interval.ms": "500",
}
_JAVA_OPTIONS = (
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-XX:+ExitOnOutOfMemoryError",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd'T'HH:mm:ssXXX",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
)
_READY = "Kafka Server started"


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as held:
        sockets = [held.enter_context(socket.create_server((HOST, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def new_cluster_id() -> str:
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")


class KafkaNode:
    """A node whose data, settings and log are in `folder`. It can be stopped and started again.

    `properties` go over those of a single node; the listeners are named CLIENTS and CONTROLLER.
    `format_options` go to Kafka's storage tool, as `--add-scram` does. The nodes of a cluster share
    a `cluster_id`, and each must be launched before any is ready.
    """

    def __init__(
        self,
        folder: Path,
        cache: Path,
        properties: Mapping[str, str] | None = None,
        *,
        port: int | None = None,
        controller_port: int | None = None,
        cluster_id: str | None = None,
        format_options: Sequence[str] = (),
        java_options: Sequence[str] = (),
    ) -> None:
        spare = [each for each in free_ports(4) if each not in (port, controller_port)]
        self.port = port or spare[0]
        self.address = f"{HOST}:{self.port}"
        controller = f"{HOST}:{controller_port or spare[1]}"
        self.folder = folder
        self.log_file = folder / "kafka.log"
        self.properties = {
            **SINGLE_NODE,
            "listeners": f"CLIENTS://{self.address},CONTROLLER://{controller}",
            "controller.quorum.voters": f"1@{controller}",
            # Relative to the working folder, since a properties file cannot spell every path.
            "log.dirs": "data",
            **(properties or {}),
        }
        self._java = (*java_command(cache.absolute()), *_JAVA_OPTIONS, *java_options)
        self._format_options = (f"--cluster-id={cluster_id or new_cluster_id()}", *format_options)
        self._child: Tethered | None = None

    def __enter__(self) -> KafkaNode:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def running(self) -> bool:
        return self._child is not None and self._child.process.poll() is None

    def start(self, pass_fds: Sequence[int] = ()) -> None:
        """Return once the node serves clients. Its process keeps `pass_fds` open while it lives."""
        try:
            self.launch(pass_fds)
            self.wait_until_ready()
        except BaseException:
            self.kill()
            raise

    def launch(self, pass_fds: Sequence[int] = ()) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        settings = self.folder / "server.properties"
        settings.write_text("".join(f"{key}={value}\n" for key, value in self.properties.items()))
        if self.log_file.exists():
            self.log_file.replace(self.folder / "kafka.previous.log")
        if not (self.folder / "data" / "meta.properties").exists():
            tool = ("kafka.tools.StorageTool", "format", "--config", settings.name)
            if self._run((*tool, *self._format_options), pass_fds).process.wait():
                raise self._failure("could not prepare its data folder")
        self._run(("kafka.Kafka", settings.name), pass_fds)

    def wait_until_ready(self) -> None:
        # An open port would prove nothing: it could be another program's.
        deadline = time.monotonic() + START_TIMEOUT_S
        while _READY not in self.log_file.read_text(errors="replace"):
            if not self.running:
                raise self._failure("ended while starting")
            if time.monotonic() > deadline:
                raise self._failure(f"did not start within {START_TIMEOUT_S} s")
            time.sleep(0.05)

    def stop(self) -> None:
        if self._child:
            self._child.stop()

    def kill(self) -> None:
        """End the node as kill -9 does."""
        if self._child:
            self._child.reap()

    def _run(self, arguments: Sequence[str], pass_fds: Sequence[int]) -> Tethered:
        self.kill()
        with self.log_file.open("ab") as output:
            self._child = Tethered(
                (*self._java, *arguments),
                cwd=self.folder,
                stdout=output,
                stderr=subprocess.STDOUT,
                pass_fds=pass_fds,
            )
        return self._child

    def _failure(self, what: str) -> UserError:
        lines = self.log_file.read_text(errors="replace").splitlines()
        tail = [line for line in lines if not line.startswith("\t")][-8:]
        return UserError("\n  ".join([f"The local broker {what}. {self.log_file} ends:", *tail]))
