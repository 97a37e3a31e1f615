"""Faults under load, in rounds. After each round, every partition has to commit again.

The seed fixes the data, the faults and their order. Where each lands depends on timing.
"""

import logging
import os
import re
import subprocess
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from random import Random

from confluent_kafka import KafkaException, TopicPartition

from fraudstream.context import Context
from models.version import Version
from streams import topics
from tests.faults.faults import FAULTS, sleep, until
from tests.faults.fleet import Fleet, start_cluster
from tests.faults.load import Load, prepare
from tests.faults.verdict import judge
from tests.homes import Home

log = logging.getLogger(__name__)
TICK_S = 0.3
HALF_SENT_S = 4.0
"""A round sends half of its share by then, and ever less after, so that it never runs dry."""
PATIENCE_S = 900.0
DAYS = 80


def plan(seed, count, brokers):
    """Rounds of faults that overlap. Each kind comes once before any comes again by its weight."""
    random = Random(seed)
    kinds = [name for name in FAULTS if brokers > 1 or name != "lose_leader"]
    weights = [FAULTS[name][0] for name in kinds]
    left = [*random.sample(kinds, len(kinds)), *random.choices(kinds, weights, k=count)][:count]
    # The trainer needs labels to have come.
    left.sort(key=lambda name: name == "kill_trainer_in_write")
    late = [left.pop() for _ in range(left.count("kill_trainer_in_write"))]
    rounds = []
    while left:
        chosen, size = {}, random.randint(5, 8)
        for name in left[:40]:
            if len(chosen) < size:
                chosen.setdefault(FAULTS[name][1], name)
        rounds.append(list(chosen.values()))
        for name in rounds[-1]:
            left.remove(name)
    for name in late:
        rounds.insert(random.randint(len(rounds) // 5 + 1, len(rounds) // 2 + 1), [name])
    return rounds


class Run:
    """A cluster, a home and its services, and the stream that is sent to them."""

    def __init__(self, stack: ExitStack, folder, transactions, seed, brokers, partitions):
        self.folder, self.partitions, self._seed = folder, partitions, seed
        self.nodes = start_cluster(stack, folder, Context(folder).cache, brokers)
        self.home = Home(folder / "home", ",".join(node.address for node in self.nodes))
        self.home.folder.mkdir()
        self.own_disk = _mount(stack, self.home.folder, 2**25 + 400 * transactions)
        cards, settings = int(transactions / DAYS / 1.95) + 1, f"partitions = {partitions}\n"
        history_days = max(4, 5000 // cards)
        self._file = prepare(self.home, folder, cards, DAYS, seed, history_days, settings)
        self.store = self.home.context.store
        self._copied_from = {}

    def under(self, rounds, name="fraud", sabotage=None, minutes=None):
        """Send the stream through these rounds, with `name` as the prefix. Returns the figures."""
        self.home = Home(self.home.folder, self.home.bootstrap, name)
        self.kafka = self.home.context.kafka()
        self._load = Load(self.home, self._file, self.partitions)
        ledger = self.home.context.ledger(self.store.schema())
        done, started = Counter(), time.monotonic()
        self._inputs = topics.places(self.kafka, self.kafka.names.transactions)
        unstable = {"isolation.level": "read_uncommitted"}
        with (
            closing(self.kafka.consumer(self.kafka.names.scorer_group, **unstable)) as self._group,
            Fleet(self.home, self.folder / name, sabotage) as self.fleet,
        ):
            self.fleet.wanted = {"scorer": 2, "monitor": 1}
            self._share_out(len(rounds) + 1)
            self._play([self.progress()])
            for number, names in enumerate(rounds):
                if minutes and time.monotonic() > started + 60 * minutes:
                    break
                log.info("%d done, %d sent: %s", done.total(), self._load.sent, ", ".join(names))
                self._load.send_bad(number % self.partitions)
                faults = (
                    self._fault(each, Random(f"{self._seed} {number} {each}")) for each in names
                )
                self._share_out(len(rounds) - number)
                self._play(list(faults))
                self._play([self.progress()])
                done.update(names)
            under_faults = self._load.sent
            self._load.send(self._load.left)
            self._load.flush()
            self._play([until(lambda: self._drained(ledger))])
        seconds = time.monotonic() - started
        wrong, versions = judge(self.kafka, ledger, self._load, self._version)
        ended = self.fleet.last_words("scorer")
        return {
            "seed": self._seed,
            "transactions": self._load.sent,
            "sent_among_faults": under_faults,
            "faults": done.total(),
            "kinds": dict(sorted(done.items())),
            "versions_served": versions,
            "seconds": round(seconds),
            "scorers_that_ended_themselves": Counter(text[:70] for text in ended),
            "wrong": wrong
            | {
                "tracebacks": len(self.fleet.tracebacks()),
                "calls_for_recovery": sum("fraudstream recover" in text for text in ended),
            },
        }

    def progress(self):
        """Wait until every partition has committed twice more."""
        before = {}
        for _ in range(3):
            while not (now := self._offsets()) or any(now[p] <= at for p, at in before.items()):
                yield
            before = now

    def settled(self):
        """Wait until every scorer that runs has joined the group, and it commits."""

        def joined(process):
            return re.search("Scoring partition|Standing by", self.fleet.log(process))

        yield from until(lambda: all(map(joined, self.fleet.running["scorer"])))
        yield from self.progress()

    def replicated(self):
        with suppress(KafkaException):
            found = self.kafka.admin.list_topics(timeout=0.5)
            partitions = [p for topic in found.topics.values() for p in topic.partitions.values()]
            whole = all(len(p.isrs) == len(self.nodes) and p.leader > 0 for p in partitions)
            ready = all("Server started" in node.log_file.read_text() for node in self.nodes)
            return partitions and whole and ready

    def promote_copy(self, name):
        manifest = self.store.manifest(name)
        copy = self.store.add(manifest, self.store.files(manifest))
        self._copied_from[copy] = name
        self.store.promote(copy, "a fault", "the harness")
        return copy

    def _version(self, name):
        return Version.load(self.store, self._copied_from.get(name, name))

    def _fault(self, name, random):
        yield from sleep(random.uniform(0, 1.5))
        yield from FAULTS[name][2](self, random)

    def _share_out(self, rounds_left):
        self._round = time.monotonic(), self._load.sent, self._load.left / (rounds_left + 0.2)

    def _play(self, waiting):
        deadline, (started, sent_before, share) = time.monotonic() + PATIENCE_S, self._round
        while waiting := [each for each in waiting if next(each, self) is not self]:
            assert time.monotonic() < deadline, f"no recovery. See {self.fleet.logs}"
            self.fleet.tend()
            time.sleep(TICK_S)
            passed_s = time.monotonic() - started
            due = sent_before + share * passed_s / (passed_s + HALF_SENT_S)
            self._load.send(max(1, due - self._load.sent))

    def _offsets(self):
        """Each partition's committed input offset, if Kafka answers."""
        with suppress(KafkaException):
            found = self._group.committed([TopicPartition(*place) for place in self._inputs], 0.5)
            if not any(each.error for each in found):
                return {(each.topic, each.partition): each.offset for each in found}
        return None

    def _drained(self, ledger):
        names, kafka = self.kafka.names, self.kafka
        if self._offsets() != topics.offsets(kafka, self._inputs):
            return False
        ends = topics.offsets(kafka, topics.places(kafka, names.features, names.labels))
        return {(topic, part): offset for topic, part, offset in ledger.progress().offsets} == ends


def _mount(stack, folder, size):
    """Give the folder a small disk of its own, where this user may."""
    if os.geteuid() or not os.access("/proc/mounts", os.R_OK):
        return False
    command = ["mount", "-t", "tmpfs", "-o", f"size={size}", "fraudstream-faults", folder]
    if subprocess.run(command, capture_output=True).returncode:
        return False
    stack.callback(subprocess.run, ["umount", "--lazy", folder], check=True)
    return True
