"""What a home's files say of how it runs: its model, its rules, its clock and its services."""

from functools import lru_cache
from pathlib import Path

import msgspec

from fraudstream.roster import Member, members
from models.errors import UserError
from models.rules import RULES_FILE, read_rules
from models.schema import Schema
from models.store import Active, Store
from training.ledger import Ledger

_NO_TIME_S = -1e15
"""Until it trusts a transaction's time, the monitor's clock stands far below this."""


class Overview(msgspec.Struct):
    services: list[Member]
    active: Active | None = None
    schema: Schema | None = None
    clock_s: float | None = None
    """The monitor's event time."""
    rules: int | None = 0
    """None while the file is broken."""
    problems: list[str] = []


def overview(home: Path, prefix: str) -> Overview:
    found, store = Overview(members(home, prefix)), Store(home)
    try:
        found.active = store.active()
        if found.active:
            found.schema = schema = _schema(home, found.active.model)
            clock_s = Ledger(home, prefix, schema).progress().clock_s
            found.clock_s = clock_s if clock_s is not None and clock_s > _NO_TIME_S else None
            if (path := home / RULES_FILE).exists():
                found.rules, problems = _checked_rules(home, schema, path.stat().st_ctime_ns)
                found.problems += problems
    except (UserError, OSError) as error:
        found.problems.append(str(error))
    return found


@lru_cache(1)
def _schema(home: Path, model: str) -> Schema:
    return Store(home).manifest(model).schema


@lru_cache(1)
def _checked_rules(home: Path, schema: Schema, _changed_ns: int) -> tuple[int | None, list[str]]:
    try:
        return len(read_rules(home, schema)[0]), []
    except UserError as error:
        return None, [f"{error} Scorers keep the last sound rules."]
