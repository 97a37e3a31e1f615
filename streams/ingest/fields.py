"""Where in a team's messages each of our fields lies."""

import re
from dataclasses import dataclass, replace

from models.errors import UserError
from models.schema import Schema
from streams.ingest.source import Source

FieldPath = tuple[str, ...]


@dataclass(frozen=True)
class Field:
    name: str
    paths: tuple[FieldPath, ...]
    """The first that a message has counts. With none, the value is always missing."""
    required: bool = False
    """A message without it is a dead letter."""
    expected: bool = True
    """If no message has it, its path is probably wrong."""

    def __str__(self) -> str:
        return " or ".join(f"`{'.'.join(path)}`" for path in self.paths)


def choose_fields(schema: Schema, source: Source) -> list[Field]:
    """Each field under its own name, unless the source gives it a path."""
    fields = {"id": Field("id", _named(schema.id, "id"), required=True)}
    if source.kind == "transactions":
        parts = {
            part: getattr(schema, part) for part in ("id", "time", "amount", "card", "merchant")
        }
        needed = (schema.time, schema.card, schema.amount)
        for column in filter(
            None, (*needed, schema.merchant, *schema.numeric, *schema.categorical)
        ):
            fields[column] = Field(column, _named(column), required=column in needed)
        aliases = {part: column for part, column in parts.items() if column and part != "id"}
    else:
        told = source.kind == "labels"
        fields["is_fraud"] = Field("is_fraud", _named("is_fraud", schema.label), told, told)
        fields["time"] = Field("time", _named("time"), expected=False)
        aliases = {schema.label: "is_fraud"} if schema.label else {}
    aliases |= {schema.id: "id"} if schema.id else {}

    for given, text in source.fields.items():
        if not (name := given if given in fields else aliases.get(given, "")):
            raise UserError(
                f"{given!r} is not a field of this home's {source.kind}. They are: "
                f"{', '.join(fields)}."
            )
        sure = bool(text) and not text.endswith("?")
        paths = (_parse(text.removesuffix("?")),) if text else ()
        required = fields[name].required and sure
        fields[name] = replace(fields[name], paths=paths, required=required, expected=sure)
    for name in (schema.time or "",) if source.kind == "transactions" else ("id",):
        if name and not fields[name].paths:
            raise UserError(f"All {source.kind} need their {name}. Give it a path.")
    return list(fields.values())


def _named(*names: str | None) -> tuple[FieldPath, ...]:
    return tuple((name,) for name in dict.fromkeys(names) if name)


def _parse(text: str) -> FieldPath:
    path = tuple(key.replace("\\.", ".") for key in re.split(r"(?<!\\)\.", text))
    if not all(path):
        raise UserError(f"{text!r} is not a path. Write it like payer.card.number.")
    return path
