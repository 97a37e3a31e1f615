"""No framework: confluent-kafka, exactly once. A batch commits while the next is scored."""

from concurrent.futures import ThreadPoolExecutor

from confluent_kafka import OFFSET_BEGINNING, Consumer, Message, Producer, TopicPartition

from benchmarks.peers.job import (
    GROUP,
    INPUT,
    OUTPUT,
    calm_collector,
    consumer_settings,
    job,
    producer_settings,
    scoring,
)

score, cluster = scoring(), {"bootstrap.servers": job.address}
by_hand = {"group.id": GROUP, "enable.auto.commit": False, "enable.auto.offset.store": False}
consumer = Consumer(cluster | consumer_settings() | by_hand)
consumer.assign([TopicPartition(INPUT, 0, OFFSET_BEGINNING)])
no_reports = {"transactional.id": GROUP, "delivery.report.only.error": True}
producer = Producer(cluster | producer_settings() | no_reports)
producer.init_transactions()
group, committer, commit = consumer.consumer_group_metadata(), ThreadPoolExecutor(1), None


def finish(offset):
    producer.send_offsets_to_transaction([TopicPartition(INPUT, 0, offset)], group)
    producer.commit_transaction()


calm_collector()
while True:
    if (first := consumer.poll(1)) is None:
        continue
    if commit and not job.pipelined:
        commit.result()
    records = [first, *consumer.consume(job.batch - 1, 0)]
    decisions = score(list(map(Message.value, records)))
    if commit:
        commit.result()
    producer.begin_transaction()
    for decision in decisions:
        producer.produce(OUTPUT, decision, None, 0)
    commit = committer.submit(finish, records[-1].offset() + 1)
