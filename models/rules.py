"""A team's rules beside the model: always alert, never alert, and snooze a card."""

import tomllib
from dataclasses import dataclass
from datetime import date
from itertools import repeat
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from models.arrays import Flags, Matrix, Texts
from models.atomic import locked, write_atomically
from models.conditions import RAW_CARD, Condition
from models.errors import UserError
from models.schema import Schema
from models.tokens import holds_issued_number, is_card_number, masked
from models.transactions import MAX_TEXT, Transactions

RULES_FILE = "rules.toml"
SNOOZE = "snooze"
MAX_BYTES = 4 * 2**20
MAX_RULES = 200
_Name = Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_TEXT)]


class Rule(msgspec.Struct, forbid_unknown_fields=True):
    name: _Name
    when: str


class Snooze(msgspec.Struct, forbid_unknown_fields=True):
    card: _Name | int
    until: Any


class RuleFile(msgspec.Struct, forbid_unknown_fields=True):
    always: Annotated[list[Rule], msgspec.Meta(max_length=MAX_RULES)] = []
    never: Annotated[list[Rule], msgspec.Meta(max_length=MAX_RULES)] = []
    snooze: list[Snooze] = []


@dataclass(frozen=True)
class Ruling:
    alert: Flags
    rule: Texts
    """The rule that raised or held back each row's alert, or ""."""


class Rules:
    """An `always` rule beats a `never` rule, which beats a snooze. Of a kind, the first counts."""

    def __init__(self, content: bytes, schema: Schema) -> None:
        if len(content) > MAX_BYTES:
            raise UserError(f"The file is over the limit of {MAX_BYTES // 2**20} MB.")
        try:
            self.file = msgspec.convert(tomllib.loads(content.decode("utf-8-sig")), RuleFile)
        except (ValueError, RecursionError) as error:
            raise UserError(f"{masked(str(error)).replace('`$.', '`').rstrip('.')}.") from None
        names = [SNOOZE, *(rule.name for rule in self.file.always + self.file.never)]
        if any(map(holds_issued_number, names)):
            raise UserError("A rule's name holds a card number, which alerts would publish.")
        if taken := next((name for name in names if names.count(name) > 1), None):
            raise UserError(f"The name {taken!r} is taken. Give each rule its own.")
        self._always = [_compiled(rule, schema) for rule in self.file.always]
        self._never = [_compiled(rule, schema) for rule in self.file.never]
        self.snoozed_until_s = {str(s.card): _until_s(s, schema) for s in self.file.snooze}

    def __len__(self) -> int:
        return len(self._always) + len(self._never) + len(self.snoozed_until_s)

    def apply(self, batch: Transactions, features: Matrix, model_alert: Flags) -> Ruling:
        alert, rule = model_alert.copy(), np.full(len(batch), "", object)
        if len(rows := np.flatnonzero(model_alert)):
            raised, seen = batch[rows], features[rows]
            until_s = map(self.snoozed_until_s.get, raised.card.tolist(), repeat(-np.inf))
            rule[rows[raised.time < np.fromiter(until_s, float)]] = SNOOZE
            for name, condition in reversed(self._never):
                rule[rows[condition(raised, seen)]] = name
            alert[rows] = rule[rows] == ""
        for name, condition in reversed(self._always):
            matched = condition(batch, features)
            alert[matched], rule[matched] = True, name
        return Ruling(alert, rule)


def read_rules(home: Path, schema: Schema) -> tuple[Rules, bytes]:
    """The home's rules, and the file's content. With no file there are none."""
    path = home / RULES_FILE
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except FileNotFoundError:
        content = b""
    try:
        return Rules(content, schema), content
    except UserError as error:
        raise UserError(f"{path}: {error}") from None


def snooze(home: Path, schema: Schema, card: str, until_s: float) -> None:
    """Add a snooze to the file, whose other lines stay as they are. A card's last one holds."""
    values = map(msgspec.json.encode, (card, schema.format_time(until_s)))
    entry = b"\n[[snooze]]\ncard = %b\nuntil = %b\n" % tuple(values)
    with locked(home / "run" / "rules.lock"):
        content = read_rules(home, schema)[1] + entry
        Rules(content, schema)
        write_atomically((home / RULES_FILE).resolve(), content)


def _compiled(rule: Rule, schema: Schema) -> tuple[str, Condition]:
    try:
        return rule.name, Condition(rule.when, schema)
    except UserError as error:
        raise UserError(f"Rule {rule.name!r}: {error}") from None


def _until_s(entry: Snooze, schema: Schema) -> float:
    if not schema.card:
        raise UserError("This data has no card column, so no card can be snoozed.")
    if is_card_number(str(entry.card)):
        raise UserError(f"A snooze's card: {RAW_CARD}")
    until = entry.until
    return schema.parse_time(until.isoformat() if isinstance(until, date) else str(until))
