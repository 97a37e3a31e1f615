"""Universal Binary JSON, in which XGBoost stores a model.

XGBoost itself takes a second to import, and is not needed to serve its trees.
"""

import struct
from typing import Any

import numpy as np

_CODES = dict(zip(b"iUIlLdD", "bBhiqfd", strict=True))
_NUMBERS = {marker: struct.Struct(f">{code}") for marker, code in _CODES.items()}
_DTYPES = {marker: np.dtype(f">{code}") for marker, code in _CODES.items()}
_CONSTANTS = dict(zip(b"TFZ", (True, False, None), strict=True))
_TEXT, _OBJECT, _OBJECT_END, _ARRAY, _ARRAY_END, _TYPED, _COUNTED = b"S{}[]$#"


def loads(data: bytes) -> Any:
    """An array of one type of number comes as a NumPy array."""
    try:
        return _value(data, 0)[0]
    except (KeyError, IndexError, struct.error):
        raise ValueError("This is not Universal Binary JSON, or it is cut short.") from None


def _value(data: bytes, at: int) -> tuple[Any, int]:
    """What starts at this place, and the place after it."""
    marker = data[at]
    if marker == _ARRAY:
        return _array(data, at + 1)
    if marker == _TEXT:
        return _text(data, at + 1)
    if marker in _CONSTANTS:
        return _CONSTANTS[marker], at + 1
    if marker != _OBJECT:
        return _number(data, at)
    members, at = {}, at + 1
    while data[at] != _OBJECT_END:
        key, at = _text(data, at)
        members[key], at = _value(data, at)
    return members, at + 1


def _number(data: bytes, at: int) -> tuple[Any, int]:
    number = _NUMBERS[data[at]]
    return number.unpack_from(data, at + 1)[0], at + 1 + number.size


def _text(data: bytes, at: int) -> tuple[str, int]:
    size, at = _number(data, at)
    return data[at : at + size].decode(), at + size


def _array(data: bytes, at: int) -> tuple[Any, int]:
    if data[at] == _TYPED:
        count, start = _number(data, at + 3)
        numbers = np.frombuffer(data, _DTYPES[data[at + 1]], count, start)
        return numbers, start + numbers.nbytes
    count, at = _number(data, at + 1) if data[at] == _COUNTED else (None, at)
    items: list[Any] = []
    while data[at] != _ARRAY_END if count is None else len(items) < count:
        item, at = _value(data, at)
        items.append(item)
    return items, at + (count is None)
