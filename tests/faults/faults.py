"""The faults. Each is a generator that yields while it waits, so that several can overlap."""

import json
import resource
import shutil
import signal
import subprocess
import time

import psutil

from fraudstream.supervisor import PROGRAM
from models.atomic import write_atomically
from streams.messages import RetrainRequest, encode
from streams.scorer.membership import SESSION_TIMEOUT_S
from tests.fraudstream.processes import alive, descendants

FAULTS = {}
"""Each fault's weight, what it needs to itself, and its function."""


def fault(weight, needs=None):
    def register(function):
        FAULTS[function.__name__] = weight, needs or function.__name__, function
        return function

    return register


def sleep(seconds):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        yield


def until(condition):
    while not condition():
        yield


def spring(run, point, number=signal.SIGKILL):
    yield from until(lambda: not run.fleet.armed(point))
    run.fleet.arm(point, number)
    yield from until(lambda: not run.fleet.armed(point))


def any_process(run, random, name):
    yield from until(lambda: run.fleet.running[name])
    return random.choice(run.fleet.running[name])


@fault(30)
def kill_scorer(run, random):
    (yield from any_process(run, random, "scorer")).kill()


@fault(30)
def kill_scorer_in_transaction(run, random):
    yield from spring(run, "open transaction")


@fault(28)
def kill_scorer_after_commit(run, random):
    yield from spring(run, "committed")


@fault(24)
def kill_scorer_in_restore(run, random):
    run.fleet.arm("restore")
    while run.fleet.armed("restore"):
        (yield from any_process(run, random, "scorer")).terminate()
        deadline = time.monotonic() + 20
        yield from until(lambda d=deadline: not run.fleet.armed("restore") or time.monotonic() > d)


def wake(run, random):
    yield from sleep(SESSION_TIMEOUT_S + random.uniform(1, 5))
    for process in run.fleet.running["scorer"]:
        run.fleet.signal(process, signal.SIGCONT)


@fault(12, "pause")
def pause_scorer(run, random):
    run.fleet.signal((yield from any_process(run, random, "scorer")), signal.SIGSTOP)
    yield from wake(run, random)


@fault(16, "pause")
def pause_scorer_in_transaction(run, random):
    yield from spring(run, "open transaction", signal.SIGSTOP)
    yield from wake(run, random)


def scale(run, *counts):
    usual = run.fleet.wanted["scorer"]
    for count in counts:
        run.fleet.wanted["scorer"] = count
        while len(scorers := run.fleet.running["scorer"]) != count:
            for process in scorers[count:]:
                process.terminate()
            yield
        yield from run.settled()
    run.fleet.wanted["scorer"] = usual


@fault(4, "scale")
def scale_1_3_1(run, random):
    yield from scale(run, 1, 3, 1)


@fault(3, "scale")
def more_scorers_than_partitions(run, random):
    yield from scale(run, run.partitions + 1, 2)


@fault(6, "broker")
def restart_broker(run, random):
    node = random.choice(run.nodes)
    node.stop() if random.random() < 0.5 else node.kill()
    node.launch()
    yield from until(run.replicated)


@fault(6, "broker")
def lose_leader(run, random):
    topic = random.choice([run.kafka.names.transactions, run.kafka.names.checkpoints])
    partitions = run.kafka.admin.list_topics(topic, timeout=30).topics[topic].partitions
    node = run.nodes[partitions[random.randrange(run.partitions)].leader - 1]
    node.kill()
    yield from run.progress()
    node.launch()
    yield from until(run.replicated)


@fault(8, "monitor")
def kill_monitor(run, random):
    (yield from any_process(run, random, "monitor")).kill()


@fault(10, "monitor")
def kill_monitor_in_write(run, random):
    yield from spring(run, random.choice(["ledger written", "ledger file written"]))


@fault(1, "models")
def kill_trainer_in_write(run, random):
    request = RetrainRequest("a fault", f"request-{random.random()}")
    run.fleet.wanted["trainer"], before = 1, run.store.names()
    run.fleet.arm("version half written")
    run.kafka.send(run.kafka.names.retrain, [encode(request)])

    def answers():
        return [e for e in run.store.journal.events()[0] if request.id in e.requests]

    yield from until(lambda: not run.fleet.armed("version half written") or answers())
    assert not answers(), f"the trainer wrote no version: {answers()}"
    assert run.store.names() == before, "half a version is in the store"
    yield from until(answers)
    assert [event.event for event in answers()] in (["promoted"], ["rejected"])
    run.fleet.wanted["trainer"] = 0
    for process in run.fleet.running["trainer"]:
        process.terminate()


@fault(1, "scale")
def kill_up(run, random):
    log = run.fleet.logs / f"up-{time.time():.0f}.log"
    with log.open("w") as output:
        up = subprocess.Popen([*PROGRAM, "up", *run.home.flags], stdout=output, stderr=output)
    try:
        yield from until(lambda: "Scoring partition" in log.read_text())
        children = descendants(up)
    finally:
        up.kill()
        up.wait()
    yield from until(lambda: not alive(children))


def damaged_version(run, random, damage):
    """The active version goes bad, before or after scorers have it, and a scorer starts anew."""
    name = run.promote_copy(random.choice(["v1", "v2"]))
    yield from sleep(random.choice([0, 1]))
    damage(run.store.folder / name)
    (yield from any_process(run, random, "scorer")).terminate()
    yield from sleep(1)
    yield from run.settled()
    run.promote_copy(random.choice(["v1", "v2"]))


@fault(7, "models")
def corrupt_version(run, random):
    def cut_short(folder):
        file = random.choice(sorted(folder.iterdir()))
        file.write_bytes(file.read_bytes()[:100])

    yield from damaged_version(run, random, cut_short)


@fault(7, "models")
def missing_version(run, random):
    yield from damaged_version(run, random, shutil.rmtree)


@fault(7, "models")
def incompatible_version(run, random):
    def from_a_later_release(folder):
        manifest = json.loads((folder / "manifest.json").read_text())
        change = random.choice([{"format": 999}, {"spec": {"static": "quantum"}}])
        write_atomically(folder / "manifest.json", json.dumps(manifest | change).encode())

    yield from damaged_version(run, random, from_a_later_release)


@fault(4, "models")
def full_disk(run, random):
    """The monitor must end with a message, and the scorers go on."""
    exits, ballast = len(run.fleet.exits), run.home.folder / "ballast"

    def refused():
        logs = (log.read_text() for log, status in run.fleet.exits[exits:] if status == 1)
        return any("No space left" in text or "File too large" in text for text in logs)

    while not refused():
        if run.own_disk:
            with ballast.open("ab", buffering=0) as file:
                while free := shutil.disk_usage(run.home.folder).free:
                    try:
                        file.write(bytes(min(free, 2**24)))
                    except OSError:
                        break
        else:
            for process in alive([psutil.Process(p.pid) for p in run.fleet.running["monitor"]]):
                process.rlimit(resource.RLIMIT_FSIZE, (2048, 2048))
        yield
    yield from run.progress()
    ballast.unlink(missing_ok=True)
