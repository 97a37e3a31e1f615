"""Durations as users write them: `0`, `90s`, `15m`, `12h`, `7d`."""

import re

from models.errors import UserError

DAY_S = 86400.0
_UNITS_S = {"d": DAY_S, "h": 3600.0, "m": 60.0, "s": 1.0}


def parse_duration(text: str) -> float:
    """The duration in seconds."""
    if text == "0":
        return 0.0
    if match := re.fullmatch(r"(\d+(?:\.\d+)?)([dhms])", text):
        return float(match[1]) * _UNITS_S[match[2]]
    raise UserError(f"{text!r} is not a duration. Write it like 0, 90s, 15m, 12h or 7d.")


def format_duration(seconds: float) -> str:
    """The duration in the largest unit that divides it."""
    for unit, size in _UNITS_S.items():
        if seconds and seconds % size == 0:
            return f"{seconds / size:.0f}{unit}"
    return f"{seconds:g}s" if seconds else "0"
