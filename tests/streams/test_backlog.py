from contextlib import closing
from itertools import count

from confluent_kafka import TopicPartition

from streams import topics
from streams.kafka import Kafka
from streams.monitor.backlog import Backlog
from streams.names import Names
from tests.homes import Home, eventually


def test_a_partition_waits_until_its_input_is_scored(bootstrap, prefix, tmp_path):
    kafka, wall_s = Kafka({"bootstrap.servers": bootstrap}, Names(prefix)), count(0, 2)
    topics.ensure_topics(kafka, 3)
    Home(tmp_path, bootstrap, prefix).send("transactions", [{}, {}], partition=1)
    with closing(Backlog(kafka)) as backlog, closing(kafka.consumer(f"{prefix}.scorer")) as group:
        eventually(lambda: backlog.waiting(next(wall_s)) == {1}, 30)
        group.commit(offsets=[TopicPartition(kafka.names.transactions, 1, 2)], asynchronous=False)
        eventually(lambda: backlog.waiting(next(wall_s)) == set(), 30)
