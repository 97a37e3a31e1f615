"""settings.toml, checked on load."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

import msgspec

from models.errors import UserError
from training.policy import Policy


class Settings(Policy, frozen=True, kw_only=True, forbid_unknown_fields=True):
    bootstrap_server: str | None = None
    prefix: str = "fraud"
    partitions: Annotated[int, msgspec.Meta(ge=1, le=1024)] | None = None
    kafka_config: str | None = None
    """A file of Kafka client properties, from the home."""
    offline: bool = False


def load_settings(home: Path) -> Settings:
    path = home / "settings.toml"
    if not path.exists():
        return Settings()
    try:
        return msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), Settings)
    except (ValueError, UserError) as error:
        hint = ""
        if unknown := re.search(r"unknown field `(.*?)`", str(error)):
            nearest = difflib.get_close_matches(
                unknown[1], _keys(msgspec.inspect.type_info(Settings)), 1, 0
            )
            hint = f" The nearest key is `{nearest[0]}`."
        raise UserError(f"{path}: {str(error).replace('`$.', '`').rstrip('.')}.{hint}") from None


def _keys(table: Any) -> list[str]:
    fields = getattr(table, "fields", ())
    return [key for field in fields for key in (field.encode_name, *_keys(field.type))]
