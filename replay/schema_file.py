"""The schema as a user writes it: a short TOML file, in which every key is optional."""

import json
import tomllib
import zoneinfo
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec

from models.durations import parse_duration
from models.errors import UserError
from models.schema import DEFAULT_SPANS_S, DateOrder, Schema, TimeUnit
from replay.layout import name_key


class Choices(msgspec.Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """A part that is None is yet to be inferred, and one that is "" is absent from the data."""

    id: str | None = None
    time: str | None = None
    time_of_day: str | None = None
    amount: str | None = None
    label: str | None = None
    card: str | None = None
    merchant: str | None = None
    numeric: list[str] = []
    categorical: list[str] = []
    ignore: list[str] = []
    time_unit: TimeUnit | None = None
    time_zone: str = "UTC"
    date_order: DateOrder | None = None
    decimal: Literal[".", ","] | None = None
    fraud_values: list[str | int | bool] = []
    genuine_values: list[str | int | bool] = []
    shuffle: bool | None = None
    spans: list[str] | None = None

    @property
    def spans_s(self) -> tuple[float, ...]:
        if self.spans is None:
            return DEFAULT_SPANS_S
        spans_s = sorted({parse_duration(span) for span in self.spans})
        if not spans_s or spans_s[0] == 0:
            raise UserError('The schema\'s spans must be longer than 0, like ["1d", "7d", "30d"].')
        return tuple(spans_s)


def load_choices(path: Path) -> Choices:
    try:
        choices = msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), Choices)
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise UserError(f'{path} is not TOML: {error}. Write lines like label = "Class".') from None
    except msgspec.ValidationError as error:
        keys = ", ".join(Choices.__struct_fields__)
        raise UserError(f"{path}: {error}. A schema's keys are {keys}.") from None
    if choices.time_zone != "UTC" and choices.time_zone not in zoneinfo.available_timezones():
        raise UserError(f"{path}: {choices.time_zone!r} is no time zone. Name one like Asia/Tokyo.")
    return choices


def respelled(known: Schema, new: Schema) -> Schema | None:
    """`known` as a new file spells it, or None where the two differ in more than spelling."""

    def meaning(schema: Schema) -> list[object]:
        parts = (schema.id, schema.time, schema.amount, schema.card, schema.merchant)
        lists = (sorted(map(name_key, names)) for names in (schema.numeric, schema.categorical))
        time = (schema.time_unit, schema.time_zone, schema.spans_s)
        return [*(name_key(name or "") for name in parts), *lists, *time]

    if meaning(known) != meaning(new):
        return None
    return msgspec.structs.replace(new, numeric=known.numeric, categorical=known.categorical)


def draft_text(given: Choices, inferred: Choices, questions: Mapping[str, str]) -> str:
    """A schema file that holds what is settled, and a commented line for each open question."""

    def line(key: str, value: Any) -> str:
        return f"{key} = {json.dumps(value, ensure_ascii=False)}"

    lines = ['# Answer each question on the line below it. A part that the data lacks is "".']
    for key, question in questions.items():
        lines += ["", f"# {question}", "# " + line(key, [] if key.endswith("_values") else "")]
    lines.append("")
    for key, value in msgspec.to_builtins(inferred).items():
        # An answer can change these lists: until the label is known, no leak can be seen.
        if key in ("numeric", "categorical", "ignore"):
            if own := getattr(given, key):
                lines.append(line(key, own))
            if own != value:
                lines.append(f"# So far: {line(key, value)}")
        elif key not in questions:
            lines.append(line(key, value))
    return "\n".join(lines) + "\n"
