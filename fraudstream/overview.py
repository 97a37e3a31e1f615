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


class Overview(msgspec.Struct):
    services: list[Member]
    active: Active | None = None
    schema: Schema | None = None
    clock_s: float | None = None
    """The monitor's event time."""
    rules: int = 0
    problems: list[str] = []


def overview(home: Path, prefix: str) -> Overview:
    found, store = Overview(members(home, prefix)), Store(home)
    try:
        found.active = store.active()
        if found.active:
            found.schema = schema = _schema(home, found.active.model)
            found.clock_s = Ledger(home, prefix, schema).progress().clock_s
            if (path := home / RULES_FILE).exists():
                found.rules = _rule_count(home, schema, path.stat().st_ctime_ns)
    except (UserError, OSError) as error:
        found.problems.append(str(error))
    return found


@lru_cache(1)
def _schema(home: Path, model: str) -> Schema:
    return Store(home).manifest(model).schema


@lru_cache(1)
def _rule_count(home: Path, schema: Schema, _changed_ns: int) -> int:
    try:
        return len(read_rules(home, schema)[0])
    except UserError as error:
        raise UserError(f"{error} Scorers keep the last sound rules.") from None
