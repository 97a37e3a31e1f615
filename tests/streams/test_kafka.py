import gc

import psutil

from streams.reader import Reader
from tests.homes import eventually


def threads():
    return {thread.id for thread in psutil.Process().threads()}


def test_sending_leaves_no_threads_behind(live):
    kafka = live.context.kafka()
    topic, values = kafka.names.labels, [b"1", b"2", b"3"]
    gc.disable()  # A service collects seldom, so a cycle would keep a producer for long.
    try:
        before = threads()
        for value in values:
            kafka.send(topic, [value])
        # A leak is three threads or more a send, and an older client may add one for a broker.
        eventually(lambda: len(threads() - before) < len(values), 5)
    finally:
        gc.enable()
    with Reader.of(kafka, topic) as reader:
        assert [record.value for record in reader.to_end()] == values
