"""Picks the fields out of a batch of messages, as columns."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import msgspec

from models.errors import UserError
from streams.ingest.fields import Field, FieldPath
from streams.messages import MAX_MESSAGE_BYTES, BadMessage, decode
from streams.transaction_codec import Faults

Unframe = Callable[[bytes], Any]
"""Gives the JSON text or the record inside a message that names its schema in a registry."""
_ABSENT = ...


@dataclass(frozen=True)
class Picked:
    """A value for each message in each column, which is None where there is none."""

    columns: dict[str, list[Any]]
    faults: Faults


class Picker:
    """`unseen` are the expected fields that none of the `read` messages so far has had."""

    def __init__(self, fields: list[Field], unframe: Unframe | None) -> None:
        self._fields, self._unframe = fields, unframe
        self._attributes: dict[FieldPath, str] = {}
        self._type = self._struct((), [path for field in fields for path in field.paths])
        self._decoder = msgspec.json.Decoder(self._type)
        self.unseen = [field for field in fields if field.expected]
        self.read = 0

    def pick(self, values: Sequence[Any]) -> Picked:
        unread: Faults = {}
        try:
            messages = list(map(self._decoder.decode, values))
        except (ValueError, TypeError, RecursionError):
            messages = [self._one(place, value, unread) for place, value in enumerate(values)]
        self.read += len(values) - len(unread)
        picked = Picked({}, unread)
        for field in self._fields:
            picked.columns[field.name] = self._column(field, messages, picked.faults)
        return picked

    def _one(self, place: int, value: bytes | None, faults: Faults) -> Any:
        try:
            if value and value[0] == 0:
                if self._unframe is None:
                    raise BadMessage("The message looks like Avro. Give ingest a --registry.")
                if not isinstance(value := self._unframe(value), bytes):
                    return msgspec.convert(value, self._type)
            # Only what we pick is kept, so a team's message may be larger than ours.
            if value and len(value) > MAX_MESSAGE_BYTES:
                return self._decoder.decode(value)
            return decode(self._decoder, value)
        except BadMessage as fault:
            faults[place] = str(fault)
        except (ValueError, RecursionError):
            faults[place] = "The message is not an object with fields where their paths say."
        return self._type()

    def _column(self, field: Field, messages: list[Any], faults: Faults) -> list[Any]:
        if not field.paths:
            return [None] * len(messages)
        values = self._values(field.paths[0], messages)
        for path in field.paths[1:] if _ABSENT in values else ():
            pairs = zip(values, self._values(path, messages), strict=True)
            values = [second if first is _ABSENT else first for first, second in pairs]
        absent = values.count(_ABSENT)
        if absent < len(values) and field in self.unseen:
            self.unseen.remove(field)
        if not absent:
            return values
        for place, value in enumerate(values) if field.required else ():
            if value is _ABSENT:
                faults.setdefault(place, f"The message has no field {field}.")
        return [None if value is _ABSENT else value for value in values]

    def _values(self, path: FieldPath, messages: list[Any]) -> list[Any]:
        attributes = self._attributes[path]
        try:
            return list(map(attrgetter(attributes), messages))
        except AttributeError:  # An object on the way is null, and so is all below it.
            for attribute in attributes.split("."):
                messages = [getattr(message, attribute, None) for message in messages]
            return messages

    def _struct(self, at: FieldPath, paths: Iterable[FieldPath]) -> Any:
        """A type that holds the paths below `at`, so that the decoder skips all else."""
        below: dict[str, set[FieldPath]] = {}
        for path in paths:
            below.setdefault(path[len(at)], set()).add(path)
        members: list[Any] = []
        for key, own in below.items():
            attribute, here = f"f{len(members)}", (*at, key)
            self._attributes[here] = f"{self._attributes[at]}.{attribute}" if at else attribute
            if own == {here}:
                members.append((attribute, Any, _ABSENT))
            elif here in own:
                name = next(field.name for field in self._fields if here in field.paths)
                raise UserError(
                    f"`{'.'.join(here)}` cannot be both an object and the value of {name}. Give "
                    f"that its path: --field {name}=PATH."
                )
            else:
                inner = self._struct(here, own)
                members.append((attribute, inner | None, inner()))
        names = {member[0]: key for member, key in zip(members, below, strict=True)}
        return msgspec.defstruct("Message", members, rename=names, frozen=True, gc=False)
