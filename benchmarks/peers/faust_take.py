"""A Faust agent with `take()`, on uvloop. At least once."""

import asyncio

import faust
import uvloop
from confluent_kafka import Producer

from benchmarks.peers.job import (
    GROUP,
    INPUT,
    OUTPUT,
    calm_collector,
    job,
    producer_settings,
    scoring,
)


async def main():
    score = scoring()
    # Faust's own `send` costs more than all the rest.
    own = {"bootstrap.servers": job.address, "delivery.report.only.error": True}
    producer = Producer(producer_settings() | own)
    app = faust.App(
        GROUP,
        broker=f"kafka://{job.address}",
        value_serializer="raw",
        web_enabled=False,
        topic_allow_declare=False,
        topic_disable_leader=True,
        # When the buffer fills, the fetcher sleeps for a second.
        stream_buffer_maxsize=500_000,
        consumer_max_fetch_size=job.fetch_bytes,
    )

    @app.agent(app.topic(INPUT))
    async def decide(stream):
        async for values in stream.take(job.batch, within=job.within_s):
            for decision in score(values):
                producer.produce(OUTPUT, decision, None, 0)
            producer.flush()

    await app.start()
    calm_collector()
    await asyncio.Event().wait()


uvloop.run(main())
