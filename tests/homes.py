"""A home as a user drives it: commands, services and plain Kafka clients."""

import json
import subprocess
import time
from pathlib import Path

import pandas as pd
from click.testing import CliRunner
from confluent_kafka import Consumer, Producer, TopicPartition

from fraudstream.cli import load_commands
from fraudstream.context import Context
from fraudstream.options import program
from fraudstream.supervisor import PROGRAM

SPLIT = "2025-01-19"
QUICK = Path(__file__).with_name("quick.toml")


def eventually(probe, timeout_s=120):
    """The probe's first true result."""
    deadline = time.monotonic() + timeout_s
    while not (result := probe()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.2)
    return result


class Home:
    def __init__(self, folder, bootstrap=None, prefix="fraud"):
        self.folder, self.bootstrap, self.prefix = Path(folder), bootstrap, prefix
        self.context = Context(self.folder, bootstrap, prefix)
        self.flags = ["--home", str(folder), "--prefix", prefix]
        self.flags += ["-b", bootstrap] if bootstrap else []
        self._processes = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.kill()
            process.wait()
            print(process.log.read_text())

    def run(self, *arguments, input=None):
        """Run a command in this process, which spares the imports. A UserError is raised."""
        load_commands()
        arguments = [*map(str, arguments), *self.flags]
        result = CliRunner().invoke(program, arguments, input=input, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    def json(self, *arguments):
        return [json.loads(line) for line in self.run(*arguments, "--json").splitlines()]

    def start(self, *arguments):
        log = self.folder.parent / f"process-{len(self._processes)}.log"
        with log.open("w") as output:
            command = [*PROGRAM, *map(str, arguments), *self.flags]
            process = subprocess.Popen(command, stdout=output, stderr=output)
        process.log = log
        self._processes.append(process)
        return process

    def serve(self, *names):
        return [self.start("run", name) for name in names]

    def scored(self, file):
        out = self.folder.parent / "scored.csv"
        self.run("score", file, "--out", out)
        return pd.read_csv(out, dtype={"id": str}).set_index("id")

    def send(self, topic, values, key=None, **more):
        producer = Producer({"bootstrap.servers": self.bootstrap, "partitioner": "murmur2_random"})
        for value in values:
            raw = value if isinstance(value, bytes | None) else json.dumps(value).encode()
            producer.produce(f"{self.prefix}.{topic}", raw, key, **more)
        assert producer.flush(30) == 0

    def read(self, topic, at_least=0):
        """Every committed message, once there are enough."""
        settings = {"group.id": "test", "enable.partition.eof": True, "fetch.wait.max.ms": 20}
        consumer = Consumer({"bootstrap.servers": self.bootstrap, **settings})
        name, found, deadline = f"{self.prefix}.{topic}", [], time.monotonic() + 120
        unfinished = set(consumer.list_topics(name, 30).topics[name].partitions)
        consumer.assign([TopicPartition(name, partition, -2) for partition in unfinished])
        try:
            while unfinished or len(found) < at_least:
                assert time.monotonic() < deadline, f"{topic} has {len(found)} of {at_least}"
                for message in consumer.consume(10_000, 0.05):
                    if message.error():
                        unfinished.discard(message.partition())
                    else:
                        found.append(json.loads(message.value()))
        finally:
            consumer.close()
        return found

    def decisions(self, at_least):
        return pd.DataFrame(self.read("decisions", at_least)).set_index("id")
