"""A model version as commands show it."""

from typing import Any

import msgspec

from models.manifest import DataRange, Manifest
from models.store import Active, Store


def version_summary(manifest: Manifest, active: Active | None) -> dict[str, Any]:
    def data(rows: DataRange) -> dict[str, Any]:
        first, last = map(manifest.schema.format_time, (rows.first_s, rows.last_s))
        return {"first": first, "last": last, "rows": rows.rows, "frauds": rows.frauds}

    serving = active is not None and active.model == manifest.name
    evidence = manifest.evidence
    return {
        "model": manifest.name,
        "active": serving,
        "pinned": bool(serving and active and active.pinned),
        "created": manifest.created,
        "recipe": manifest.recipe["name"],
        "seed": manifest.seed,
        "label_delay_s": manifest.label_delay_s,
        "data": data(manifest.data),
        "metrics": msgspec.to_builtins(manifest.metrics),
        "threshold": manifest.threshold,
        "evidence": evidence and msgspec.to_builtins(evidence) | {"data": data(evidence.data)},
        "injected_drift": manifest.injected_drift,
    }


def check_loads(store: Store, name: str) -> None:
    """Refuse a version that a scorer could not serve."""
    from models.version import Version

    store.check_schema(Version.load(store, name).manifest.schema)
