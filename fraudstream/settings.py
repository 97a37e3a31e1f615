"""settings.toml, checked on load."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from models.errors import UserError
from training.policy import Policy

Port = Annotated[int, msgspec.Meta(ge=0, le=65_535)]
Host = Annotated[str, msgspec.Meta(min_length=1)]


class Dashboard(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    host: Host = "127.0.0.1"
    port: Port | None = None
    allowed_hosts: tuple[str, ...] = ()
    """Names that it answers to besides localhost, such as a proxy's."""


class Metrics(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    host: Host = "127.0.0.1"


class Logs(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    format: Literal["text", "json"] = "text"
    level: Literal["debug", "info", "warning", "error"] = "info"


class Settings(Policy, frozen=True, kw_only=True, forbid_unknown_fields=True):
    bootstrap_server: str | None = None
    prefix: str = "fraud"
    partitions: Annotated[int, msgspec.Meta(ge=1, le=1024)] | None = None
    kafka_config: str | None = None
    """A file of Kafka client properties, from the home."""
    offline: bool = False
    scorers: Annotated[int, msgspec.Meta(ge=1, le=64)] = 1
    dashboard: Dashboard = Dashboard()
    metrics: Metrics = Metrics()
    logs: Logs = Logs()


def load_settings(home: Path) -> Settings:
    path = home / "settings.toml"
    if not path.exists():
        return Settings()
    try:
        return msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), Settings)
    except (ValueError, UserError) as error:
        hint = ""
        if unknown := re.search(r"unknown field `(.*?)`", str(error)):
            table = re.search(r"at `\$\.(.*)`$", str(error))
            hint = f" The nearest key is `{_nearest(unknown[1], table[1] if table else '')}`."
        raise UserError(f"{path}: {str(error).replace('`$.', '`').rstrip('.')}.{hint}") from None


def keys(kind: Any = None) -> list[str]:
    """Every key, with its table's name and a dot before it."""
    fields = getattr(kind or msgspec.inspect.type_info(Settings), "fields", ())
    return [
        key
        for field in fields
        for key in (field.name, *(f"{field.name}.{inner}" for inner in keys(field.type)))
    ]


def _nearest(word: str, table: str) -> str:
    def closeness(key: str) -> tuple[float, bool]:
        own_table, _, name = key.rpartition(".")
        return difflib.SequenceMatcher(None, word, name).ratio(), own_table == table

    return max(keys(), key=closeness)
