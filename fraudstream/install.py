"""Putting a version that was trained on a file into a home."""

from fraudstream.context import Context
from models.journal import current_user
from models.manifest import Manifest
from models.version import Version
from training.entries import Entries


def install(context: Context, version: Version, history: Entries, reason: str) -> Manifest:
    """Store a version and its history. The home's first becomes active."""
    store, schema, user = context.store, version.manifest.schema, current_user()
    name = store.add(version.manifest, version.model.files)
    context.ledger(schema).add_history(history)
    store.journal.record(
        schema.format_time(version.manifest.data.last_s), "trained", name, reason, user
    )
    if store.active() is None:
        store.promote(name, "the home's first version", user)
    return store.manifest(name)
