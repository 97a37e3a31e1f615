"""Putting a version that was trained on a file into a home."""

from pathlib import Path

import pyarrow.parquet as pq

from fraudstream.context import Context
from models.atomic import replacing
from models.journal import current_user
from models.manifest import Manifest
from models.version import Version
from training.entries import Entries


def install(context: Context, version: Version, history: Entries, reason: str) -> Manifest:
    """Store a version. The home's first becomes active, and its rows the home's history.

    A later one's rows wait until it is promoted, so that a trial changes nothing that serves.
    """
    store, schema, user = context.store, version.manifest.schema, current_user()
    name = store.add(version.manifest, version.model.files)
    time = schema.format_time(version.manifest.data.last_s)
    store.journal.record(time, "trained", name, reason, user)
    if store.active() is None:
        context.ledger(schema).add_history(history)
        store.promote(name, "the home's first version", user)
    else:
        with replacing(_waiting(context.home, name)) as temporary:
            pq.write_table(history.table(), temporary)
    return store.manifest(name)


def adopt_history(home: Path, name: str) -> None:
    """Add a promoted version's rows to the history, if they are waiting."""
    if (path := _waiting(home, name)).exists():
        context = Context(home)
        ledger = context.ledger(context.store.manifest(name).schema)
        ledger.add_history(Entries.from_table(pq.read_table(path)))
        path.unlink()


def _waiting(home: Path, name: str) -> Path:
    return home / "ledger" / "waiting" / f"{name}.parquet"
