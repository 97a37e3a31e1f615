"""The broker that all share, and a heat: one contender's own topics, home and processes."""

import shutil
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import psutil
from confluent_kafka import OFFSET_BEGINNING, KafkaError, Message, TopicPartition

from benchmarks.live_run import Run
from benchmarks.race.contenders import ROOT
from benchmarks.race.works import CARD_PARTITIONS, parse, scores_of
from fraudstream.context import Context
from fraudstream.kafka_node import KafkaNode
from streams import topics

PATIENCE_S = 120
LARGEST_GAP = 1e-4
HEAD = 2000
"""Transactions that a contender decides before it is timed, which ends its start-up."""
SERVER_JAVA = ("-XX:TieredStopAtLevel=4", "-Xms1g", "-Xmx1g", "-Xmn768m")
"""Kafka's usual compiler and heap size. The local broker gives those up to start fast and small."""
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


class Heat(Run):
    def __init__(self, work, folder, address):
        shutil.copytree(work.home, folder / "home")
        super().__init__(folder / "home", address, patience_s=PATIENCE_S)
        self.work, self.names, self.log = work, self.kafka.names, folder / "log"
        self.decision_places = topics.places(self.kafka, self.names.decisions)

    def launch(self, command):
        environment = _ONE_THREAD | self.context.child_environment()
        with self.log.open("ab") as log:
            process = psutil.Popen(
                command, env=environment, cwd=ROOT, stdout=log, stderr=subprocess.STDOUT
            )
        self.services.append(process)
        return process

    def produce(self, producer, start, stop):
        work, topic, queue = self.work, self.names.transactions, producer.produce
        columns = (work.values[start:stop], work.keys[start:stop], work.partitions[start:stop])
        for value, key, partition in zip(*columns, strict=True):
            queue(topic, value, key, partition)

    def producer(self, **settings):
        roomy = {"queue.buffering.max.messages": 0, "queue.buffering.max.kbytes": 2**20}
        return self.kafka.producer(**roomy, **{"delivery.report.only.error": True}, **settings)

    def send(self, start, stop):
        self.produce(producer := self.producer(), start, stop)
        assert not producer.flush(PATIENCE_S)

    def written(self):
        """The decisions written so far, and the markers of their transactions."""
        return sum(topics.offsets(self.kafka, self.decision_places, committed=True).values())

    def owners(self):
        """How many scorers have partitions."""
        group = self.names.scorer_group
        if not topics.group_members(self.kafka, group):
            return 0
        members = self.kafka.admin.describe_consumer_groups([group])[group].result().members
        return sum(bool(member.assignment.topic_partitions) for member in members)

    def reader(self, topic, **settings):
        consumer = self.kafka.consumer(**settings)
        where = topics.places(self.kafka, topic)
        consumer.assign([TopicPartition(*place, OFFSET_BEGINNING) for place in where])
        return closing(consumer)

    def read(self, topic, at_least=0):
        """Committed records, up to the topic's end once it holds `at_least`."""
        records, ended, count = [], set(), len(topics.places(self.kafka, topic))

        def whole():
            while batch := consumer.consume(50_000, 0.02):
                for record in batch:
                    if (error := record.error()) is None:
                        records.append(record)
                        ended.discard(record.partition())
                    else:
                        assert error.code() == KafkaError._PARTITION_EOF, error
                        ended.add(record.partition())
            return len(ended) == count and len(records) >= at_least

        with self.reader(topic) as consumer:
            self.until(whole, 0)
        return records

    def check(self, records):
        """The decisions' places in the input, and the models that they name.

        Each input partition must be decided from its start, with no gap and no repeat.
        """
        work, decisions = self.work, parse(map(Message.value, records))
        rows = np.array([work.rows[decision.id] for decision in decisions])
        counts, partitions = np.bincount(rows), np.array(work.partitions[: rows.max() + 1])
        assert counts.max() == 1, "a transaction was decided twice"
        for partition in range(CARD_PARTITIONS):
            assert (np.diff(counts[partitions == partition]) <= 0).all(), "one was passed over"
        gap = np.abs(scores_of(decisions) - work.scores[rows]).max()
        assert gap < LARGEST_GAP, f"scores differ by up to {gap}"
        return rows, float(gap), {decision.model for decision in decisions}

    def stop(self):
        while self.services:
            (service := self.services.pop()).kill()
            service.wait()


class Track:
    def __init__(self, folder, node):
        self._folder, self._node = folder, node
        family = psutil.Process().children()
        self.broker = next(child for child in family if "kafka.Kafka" in child.cmdline())

    @contextmanager
    def heat(self, work):
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            heat = Heat(work, Path(folder), self._node.address)
            try:
                yield heat
            except AssertionError as error:
                if heat.log.exists():
                    error.add_note(f"The contender's log ends:\n{heat.log.read_text()[-3000:]}")
                raise
            finally:
                heat.stop()
            own = [name for name in topics.partition_counts(heat.kafka) if name[0] != "_"]
            for deleted in heat.kafka.admin.delete_topics(own).values():
                deleted.result()

    def warm_up(self, work):
        """Have the JVM compile its paths for records, transactions and fetches."""
        with self.heat(work) as heat:
            producer = heat.producer(transactional_id="warm-up")
            producer.init_transactions()
            with heat.reader(heat.names.transactions, **{"fetch.wait.max.ms": 5}) as consumer:
                group = consumer.consumer_group_metadata()
                for start in range(0, 60_000, 200):
                    producer.begin_transaction()
                    heat.produce(producer, start, start + 200)
                    offsets = [TopicPartition(heat.names.transactions, 0, start)]
                    producer.send_offsets_to_transaction(offsets, group)
                    producer.commit_transaction()
                    consumer.consume(10_000, 0)


@contextmanager
def open_track(folder):
    with tempfile.TemporaryDirectory(prefix="track", dir=folder) as own:
        # A deleted topic must not be written to disk during the next heat.
        at_once = {"log.segment.delete.delay.ms": "0"}
        cache = Context(folder).cache
        with KafkaNode(Path(own, "broker"), cache, at_once, java_options=SERVER_JAVA) as node:
            yield Track(Path(own), node)
