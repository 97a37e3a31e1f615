"""The usual Faust agent, with `take()` and `send`, on our own decoding and scoring code."""

import asyncio
import sys
import time
from pathlib import Path

import faust

from models.features import extract
from models.store import Store
from models.version import Version
from models.windows import Windows
from streams.messages import encode
from streams.scorer.outcomes import decisions
from streams.transaction_codec import TransactionCodec
from training.ledger import Ledger
from training.warm_start import earlier_rows


async def main(home, bootstrap, prefix):
    store = Store(Path(home))
    version = Version.load(store, store.champion().name)
    schema = version.manifest.schema
    codec, windows = TransactionCodec(schema), Windows(schema)
    app = faust.App(
        f"{prefix}.peer",
        broker=f"kafka://{bootstrap}",
        value_serializer="raw",
        web_enabled=False,
        topic_allow_declare=False,
        topic_disable_leader=True,
        stream_buffer_maxsize=500_000,
        producer_linger=0.005,
    )
    output = app.topic(f"{prefix}.decisions")

    @app.agent(app.topic(f"{prefix}.transactions"))
    async def score(stream):
        async for values in stream.take(2000, within=0.05):
            batch, _, _ = codec.decode(values, time.time())
            if not windows.log.end:
                windows.log.append(earlier_rows(Ledger(Path(home), prefix, schema), batch.time[0]))
            scores = version.model.score(extract(batch, windows)[0])
            for decision in decisions(version, batch, scores):
                await output.send(value=encode(decision))

    await app.start()
    await asyncio.Event().wait()


asyncio.run(main(*sys.argv[1:]))
