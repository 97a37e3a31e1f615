"""A team's own topic, and ingest in a thread, which spares a process's start."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from confluent_kafka.admin import NewTopic

from streams import topics
from streams.ingest import service
from streams.ingest.source import Source
from streams.service import Service
from tests.homes import eventually


class OwnTopic:
    def __init__(self, live, name="own", partitions=3):
        self.live, self.kafka = live, live.context.kafka()
        self.short, self.name = name, f"{live.prefix}.{name}"
        self.kafka.admin.create_topics([NewTopic(self.name, partitions, 1)])[self.name].result()
        topics.places(self.kafka, self.name)
        self._producer = self.kafka.producer()

    def send(self, messages, **more):
        """Keyed by id, where a message has one."""
        for message in messages:
            plain = isinstance(message, dict)
            key = str(message.get("id")) if plain else None
            self._producer.produce(
                self.name, json.dumps(message) if plain else message, key, **more
            )
        assert self._producer.flush(30) == 0

    @contextmanager
    def ingested(self, **source):
        context = self.live.context
        running = Service(self.kafka, context.home, context.settings, None)
        running.heartbeat = context.home / "heartbeat"
        running.heartbeat.unlink(missing_ok=True)
        with ThreadPoolExecutor(1) as pool:
            job = pool.submit(service.run, running, Source(self.name, **source))
            try:
                eventually(lambda: running.heartbeat.exists() or (job.done() and job.result()))
                yield job
            finally:
                running.stop.set()
            job.result()


@pytest.fixture
def own_topic(live):
    return lambda *arguments: OwnTopic(live, *arguments)


@pytest.fixture
def own(own_topic):
    return own_topic()
