"""What the benchmarks that run real services share."""

import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import psutil
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewTopic

from fraudstream.broker import local_broker
from fraudstream.context import Context
from fraudstream.supervisor import PROGRAM
from streams import topics

PATIENCE_S = 900


class Run:
    """A home on its local broker, under a prefix of its own."""

    def __init__(self, home: Path, address: str, patience_s: float = PATIENCE_S) -> None:
        self._patience_s = patience_s
        self.context = Context(home, address, f"run{uuid4().hex[:8]}")
        self.kafka = self.context.kafka()
        self.services: list[psutil.Popen] = []

    def start(self, *arguments: str) -> psutil.Popen:
        command = [*PROGRAM, "run", *arguments]
        self.services.append(psutil.Popen(command, env=self.context.child_environment()))
        return self.services[-1]

    def until(self, done: Callable[[], object], every_s: float = 0.25) -> None:
        deadline = time.monotonic() + self._patience_s
        while not done():
            assert all(service.poll() is None for service in self.services), "a service ended"
            assert time.monotonic() < deadline, "it did not happen in time"
            time.sleep(every_s)

    def own_topic(self, partitions: int) -> str:
        name = f"{self.context.prefix}-payments"
        self.kafka.admin.create_topics([NewTopic(name, partitions, 1)])[name].result()
        return name

    def committed(self, group: str, topic: str) -> Callable[[], int]:
        """What tells how many of the topic's records the group has committed."""
        consumer = self.kafka.consumer(group)
        where = [TopicPartition(*place) for place in topics.places(self.kafka, topic)]
        return lambda: sum(max(0, each.offset) for each in consumer.committed(where, 60))


def command(context: Context, *arguments: object) -> None:
    line = [*PROGRAM, *map(str, arguments)]
    done = subprocess.run(line, env=context.child_environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def train_on_simulated(home: Path) -> None:
    if not (context := Context(home)).store.active():
        home.mkdir(parents=True, exist_ok=True)
        command(context, "simulate", "--out", home / "cards.parquet", "--cards", 400)
        command(context, "train", home / "cards.parquet")


def cpu_s(process: psutil.Process) -> float:
    return float(sum(process.cpu_times()[:2]))


def peak_mb(process: psutil.Process) -> float:
    """Linux only."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


@contextmanager
def running(home: Path) -> Iterator[Run]:
    with local_broker(home, Context(home).cache) as address:
        run = Run(home, address)
        try:
            yield run
        finally:
            for service in run.services:
                service.kill()
                service.wait()
