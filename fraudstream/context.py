"""What a command works on: the home, its settings and its Kafka."""

from __future__ import annotations

import os
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import platformdirs


@dataclass(frozen=True)
class Context:
    """The flags that go after any command. None means that the settings file decides."""

    home: Path
    bootstrap_server: str | None = None
    prefix: str | None = None
    properties: tuple[str, ...] = ()
    properties_file: Path | None = None
    partitions: int | None = None
    offline: bool = False
    json: bool = False

    @classmethod
    def of(cls, flags: dict[str, Any]) -> Context:
        """Take the shared flags out of `flags`."""
        flags["home"] = (flags["home"] or platformdirs.user_data_path("fraudstream")).absolute()
        return cls(**{field.name: flags.pop(field.name) for field in fields(cls)})

    @property
    def cache(self) -> Path:
        """Where downloads go. All homes share it."""
        own = os.environ.get("FRAUDSTREAM_CACHE")
        return Path(own).absolute() if own else platformdirs.user_cache_path("fraudstream")
