"""What `run ingest` is told about a topic, by flags and a TOML file."""

import re
import tomllib
from pathlib import Path
from typing import Any, Literal

import msgspec

from models.durations import parse_duration
from models.errors import UserError


class Source(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    topic: str = ""
    kind: Literal["transactions", "chargebacks", "labels"] = "transactions"
    start: Literal["beginning", "end"] | None = None
    wait: str = "0.25s"
    fields: dict[str, str] = {}
    registry: dict[str, Any] = {}
    """Properties of the registry's client. They may be secret."""

    @property
    def wait_s(self) -> float:
        return parse_duration(self.wait)

    def __repr__(self) -> str:
        return f"Source({self.topic!r})"


def load_source(
    file: Path | None, pairs: tuple[str, ...], registry_url: str | None, **flags: str | None
) -> Source:
    """The flags beat the file."""
    try:
        table = tomllib.loads(file.read_text("utf-8-sig")) if file else {}
        for name in {"fields", "registry"} & table.keys():
            table[name] = _flat(table[name])
        source = msgspec.convert(table | {k: v for k, v in flags.items() if v}, Source)
    except ValueError as error:
        keys = ", ".join(Source.__struct_fields__)
        cause = str(error).replace("`$.", "`").rstrip(".")
        raise UserError(f"{file}: {cause}. Its keys are {keys}.") from None
    if not re.fullmatch(r"[\w.-]{1,249}", source.topic, re.ASCII):
        raise UserError("Name the topic to read: `fraudstream run ingest TOPIC`.")
    for pair in pairs:
        name, equals, path = pair.partition("=")
        if not equals:
            raise UserError(f"--field {pair} names no path. Write it like card=payer.pan.")
        source.fields[name.strip()] = path.strip()
    if registry_url:
        source.registry["url"] = registry_url
    parse_duration(source.wait)
    return source


def _flat(table: Any) -> Any:
    """TOML reads the key `ssl.ca.location` as nested tables. This makes it one key again."""
    if not isinstance(table, dict):
        return table
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": leaf for inner, leaf in _flat(value).items()}
        else:
            flat[key] = value
    return flat
