"""Checking a table of a recipe against the class that it sets up."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from models.errors import UserError

T = TypeVar("T")


def settle(kind: type[T], table: Mapping[str, Any], where: str, **fixed: Any) -> T:
    """An instance with the table's settings. An error names the key, and the choices if any.

    `fixed` holds what a recipe may not set. A class takes those of them that it has.
    """
    described: Any = inspect.type_info(kind)
    known = {field.name: field.type for field in described.fields}
    free = known.keys() - fixed.keys()
    for key, value in table.items():
        place = f"{where}.{key}" if where else key
        if key not in free:
            raise UserError(f"{place}: {not_among(key, 'a setting here', free)}")
        if choices := _choices(known[key]):
            for word in value if isinstance(value, list | tuple) else [value]:
                if word not in choices:
                    raise UserError(f"{place}: {not_among(word, 'a choice', choices)}")
    given = {**table, **{key: value for key, value in fixed.items() if key in known}}
    try:
        return msgspec.convert(given, kind)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        place = f"{where}{path.rstrip('`')}".lstrip(".")
        raise UserError(f"{place}: {problem}.") from None


def not_among(word: object, what: str, choices: Iterable[str]) -> str:
    names = sorted(choices)
    near = difflib.get_close_matches(str(word), names, 1)
    guess = f" Did you mean {near[0]!r}?" if near else ""
    listed = f"The choices are: {', '.join(names)}." if names else "There are none."
    return f"{word!r} is not {what}.{guess} {listed}"


def _choices(kind: inspect.Type) -> list[str]:
    match kind:
        case inspect.LiteralType():
            return [str(value) for value in kind.values]
        case inspect.UnionType():
            return [word for member in kind.types for word in _choices(member)]
        case inspect.VarTupleType():
            return _choices(kind.item_type)
    return []
