"""Brokers and services that can be killed, and that are started again as `up` would."""

import multiprocessing
import os
import signal
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from fraudstream.kafka_node import HOST, KafkaNode, free_ports, new_cluster_id
from tests.faults import rigged

_forking = multiprocessing.get_context("forkserver")
_forking.set_forkserver_preload([rigged.__name__])
RESTART_EVERY_S = 2.0


def start_cluster(stack: ExitStack, folder, cache, size):
    ports, cluster_id = free_ports(2 * size), new_cluster_id()
    voters = ",".join(f"{n + 1}@{HOST}:{ports[size + n]}" for n in range(size))
    shared = {
        "controller.quorum.voters": voters,
        "offsets.topic.replication.factor": str(size),
        "transaction.state.log.replication.factor": str(size),
        "transaction.state.log.min.isr": str(min(2, size)),
        "leader.imbalance.check.interval.seconds": "10",
    }
    nodes = [
        KafkaNode(
            folder / f"node{n + 1}",
            cache,
            shared | {"node.id": str(n + 1)},
            port=ports[n],
            controller_port=ports[size + n],
            cluster_id=cluster_id,
        )
        for n in range(size)
    ]
    for node in nodes:
        stack.callback(node.kill)
        node.launch()
    for node in nodes:
        node.wait_until_ready()
    return nodes


class Fleet:
    """`wanted` says how many of each service should run. `tend` makes it so."""

    def __init__(self, home, folder: Path, sabotage=None):
        self._home, self._sabotage = home, sabotage
        self.logs, self.traps = folder / "logs", folder / "traps"
        self.logs.mkdir(parents=True)
        self.traps.mkdir()
        self.wanted = {}
        self.running = {"scorer": [], "monitor": [], "trainer": []}
        self.exits = []
        """The log and the status of each process that ended."""
        self._started, self._due = 0, dict.fromkeys(self.running, 0.0)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for processes in self.running.values():
            for process in processes:
                process.kill()
                process.join()

    def tend(self):
        for name, processes in self.running.items():
            for process in [each for each in processes if not each.is_alive()]:
                processes.remove(process)
                self.exits.append((Path(process.name), process.exitcode))
                if process.exitcode > 0:
                    self._due[name] = time.monotonic() + RESTART_EVERY_S
            while len(processes) < self.wanted.get(name, 0) and time.monotonic() > self._due[name]:
                self.start(name)

    def start(self, name):
        self._started += 1
        log = str(self.logs / f"{self._started:04}-{name}.log")
        arguments = ["run", name, *self._home.flags], log, str(self.traps), self._sabotage
        process = _forking.Process(target=rigged.main, args=arguments, name=log, daemon=True)
        Path(log).touch()
        process.start()
        self.running[name].append(process)
        return process

    def stop(self, name):
        for process in self.running[name]:
            process.terminate()
            process.join(60)

    def log(self, process):
        return Path(process.name).read_text()

    def arm(self, point, number=signal.SIGKILL):
        assert point in rigged.POINTS
        draft = self.traps / "draft"
        draft.write_text(str(int(number)))
        draft.rename(self.traps / point)

    def armed(self, point):
        return (self.traps / point).exists()

    def signal(self, process, number):
        if process.is_alive():
            with suppress(ProcessLookupError):
                os.kill(process.pid, number)

    def last_words(self, name):
        """The error of each such service that ended itself."""
        logs = (log for log, status in self.exits if status > 0 and name in log.name)
        return [log.read_text().rpartition("Error: ")[2].strip() for log in logs]

    def tracebacks(self):
        return [log.name for log in sorted(self.logs.iterdir()) if "Traceback" in log.read_text()]
