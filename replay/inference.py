"""Settles a schema: what the schema file says, and the rest where the data leaves no doubt."""

import copy
import logging
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from models.arrays import Floats, Ints
from models.errors import UserError
from models.schema import Schema
from models.texts import FRAUD_WORDS, GENUINE_WORDS
from models.transactions import FRAUD, UNKNOWN
from replay import words
from replay.cells import listed, matches, to_text
from replay.column_names import PARTS, candidates, is_personal
from replay.dates import look_like_dates, shown_order
from replay.feature_choice import LEAK, FeatureChoice
from replay.formats import open_table
from replay.layout import name_key
from replay.leaks import (
    holds_card_numbers,
    holds_people,
    order_gives_label_away,
    threshold_gives_label_away,
)
from replay.schema_file import Choices, draft_text, load_choices
from replay.survey import Survey
from replay.times import time_reader

log = logging.getLogger(__name__)
_SINGLE = (*PARTS, "time_of_day")
_LISTS = ("numeric", "categorical", "ignore")


class SchemaUnclear(UserError):
    """The data leaves questions open. `draft` is a schema file to answer them in."""

    def __init__(self, message: str, draft: str) -> None:
        super().__init__(message)
        self.draft = draft


def resolve_schema(path: Path, schema_file: Path | None = None) -> Schema:
    """The schema for training on a file. It logs every column that it leaves out, and why."""
    choices = load_choices(schema_file) if schema_file else Choices()
    inference = _Inference(Survey(open_table(path), choices.decimal), choices)
    given = copy.deepcopy(choices)
    inference.choose_parts()
    time, labels = inference.read_time(), inference.read_labels()
    known = labels != UNKNOWN
    if time is not None and threshold_gives_label_away(time[known], labels[known] == FRAUD):
        cause = f"{choices.time!r} {LEAK}: the frauds and the genuine rows lie in different periods"
        if given.time:
            log.warning("%s. Expect flattering figures.", cause)
        else:
            inference.questions["time"] = f'{cause}. Use one period, or set time = "".'
    inference.choose_features(FeatureChoice(inference.survey, labels, time))
    if questions := inference.questions:
        asked = "".join(f"\n  {key}: {question}" for key, question in questions.items())
        raise SchemaUnclear(f"{path} needs a schema.{asked}", draft_text(given, choices, questions))
    if not (choices.amount or choices.numeric or choices.categorical):
        raise UserError(f"{path} has no column to learn from. Add one, such as the amount.")
    return inference.schema()


class _Inference:
    """Fills in `choices`, and gathers a question for each key that it cannot."""

    def __init__(self, survey: Survey, choices: Choices) -> None:
        self.survey, self.choices = survey, choices
        self.questions: dict[str, str] = {}
        self.free = list(survey.places)
        for key in _SINGLE:
            if name := getattr(choices, key):
                setattr(choices, key, self._claim(name))
        # The amount is numeric, whether or not the list repeats it.
        for key in _LISTS:
            names = getattr(choices, key)
            if key == "numeric" and choices.amount:
                names = [name for name in names if name_key(name) != name_key(choices.amount)]
            setattr(choices, key, [self._claim(name) for name in names])

    def _claim(self, given: str) -> str:
        table = self.survey.table
        name = table.names[table.places([given])[given]]
        if name not in self.free:
            raise UserError(f"The schema names the column {name!r} twice. Give it one part.")
        self.free.remove(name)
        return name

    def choose_parts(self) -> None:
        survey, choices = self.survey, self.choices
        for part in PARTS:
            if getattr(choices, part) is not None:
                continue
            filled = [name for name in self.free if survey.kind(name) != "empty"]
            if part == "amount":
                filled += choices.numeric
            fitting = self._times(filled) if part == "time" else candidates(part, filled)
            if part == "card":  # a column called `customer` may hold ids, or people's names
                fitting = [name for name in fitting if not holds_people(survey.cells(name))]
            if part == "card" and not fitting:
                if holding := [name for name in filled if holds_card_numbers(survey.cells(name))]:
                    self.questions[part] = f"Is it one of {listed(holding)}, with card numbers?"
            elif len(fitting) > 1:
                self.questions[part] = f"Which of {listed(fitting)} is it?"
            elif fitting and fitting[0] in choices.numeric:
                choices.amount = choices.numeric.pop(choices.numeric.index(fitting[0]))
            elif fitting:
                setattr(choices, part, self._claim(fitting[0]))
        for part in ("id", "card", "merchant"):
            if name := getattr(choices, part):
                try:
                    survey.table.convert(
                        survey.block.first(1000), survey.places[name], words.parse_keys
                    )
                except UserError as error:
                    self.questions[part] = self._as_question(error)
        if not choices.label:
            self.questions.setdefault(
                "label",
                f"Which column marks the frauds? The file has {listed(survey.table.names)}.",
            )

    def _times(self, names: list[str]) -> list[str]:
        kind = self.survey.kind
        dates = [name for name in names if kind(name) == "date" and not is_personal(name)]
        named = candidates("time", [name for name in names if kind(name) != "clock"])
        return [name for name in named if name in dates] or named or dates

    def read_time(self) -> Floats | None:
        survey, choices = self.survey, self.choices
        if not (name := choices.time):
            return None
        if choices.shuffle:
            raise UserError('shuffle is for data with no time. Remove it, or set time = "".')
        cells = survey.cells(name)
        if survey.kind(name) == "number" and choices.time_unit is None:
            self._choose_unit(name)
        elif survey.kind(name) == "date":
            choices.time_unit = None
            if matches(to_text(cells[:1]), r"\D*\d\d?[-/. ]\d\d?[-/. ].*").all():
                choices.date_order = shown_order([cells]) or choices.date_order
        clocks = [other for other in self.free if survey.kind(other) == "clock"]
        days_only = clocks and not matches(to_text(cells[:1000]), r".*\d:\d*[1-9].*").any()
        if days_only and choices.time_unit is None and choices.time_of_day is None:
            if len(clocks) > 1:
                self.questions["time_of_day"] = f"Which of {listed(clocks)} goes with {name!r}?"
            else:
                choices.time_of_day = self._claim(clocks[0])
        if "time_unit" in self.questions:
            return None
        read = time_reader(survey.table, self.schema(), survey.places[name], survey.mark(name))
        try:
            return read(survey.block)
        except UserError as error:
            if "date_order" not in str(error):
                raise
            self.questions["date_order"] = self._as_question(error)
            return None

    def _as_question(self, error: UserError) -> str:
        return str(error).removeprefix(f"{self.survey.table.path}, ")

    def _choose_unit(self, name: str) -> None:
        if look_like_dates(self.survey.cells(name)[:1000]).all():  # like 20240301
            return
        numbers, key = self.survey.numbers(name), name_key(name)
        low, high = np.nanmin(numbers), np.nanmax(numbers)
        # A spreadsheet's days of recent years could as well be seconds around noon.
        serial = 40_000 <= low <= high < 50_000
        if (serial and ("date" in key or (numbers % 1 > 0).any())) or 6e14 < low < 4e15:
            log.info("Taking the numbers in %r as dates.", name)
        elif 6e11 < low < 4e12 or key.endswith("ms"):
            self.choices.time_unit = "ms"
        elif 6e8 < low < 4e9 or (re.fullmatch("time|transactiondt|.*seconds", key) and not serial):
            self.choices.time_unit = "s"
        else:
            self.questions["time_unit"] = f'Does {name!r} count "ms", "s", "h" or "d"?'

    def read_labels(self) -> Ints:
        survey, choices = self.survey, self.choices
        unknown = np.full(len(survey), UNKNOWN)
        if not (name := choices.label):
            return unknown
        counts = pc.value_counts(words.label_words(to_text(survey.cells(name)))).to_pylist()
        found = {entry["values"]: entry["counts"] for entry in counts if entry["values"]}
        fraud, genuine = _words(choices.fraud_values), _words(choices.genuine_values)
        if set(found) == {"t", "f"} and not fraud:
            fraud = ["t"]
        others = sorted(set(found) - set(fraud))
        usual = set(found) & {*FRAUD_WORDS, *GENUINE_WORDS}
        # Beside both usual words, a rare third value is a slip, which is reported by its row.
        slips = len(usual) > 1 and sum(found[word] for word in usual) > 0.99 * sum(found.values())
        if not fraud and (genuine or (len(usual) < len(found) and not slips)):
            question = f"{name!r} holds {listed(others, 8)}. Which of them mean fraud?"
            self.questions["fraud_values"] = question
            return unknown
        if fraud and not genuine and len(others) > 1:
            question = f"{name!r} also holds {listed(others, 8)}. Which of them mean genuine?"
            self.questions["genuine_values"] = question
            return unknown
        if set(fraud) & set(genuine):
            raise UserError("A value is in both fraud_values and genuine_values. Keep it in one.")
        genuine = (genuine or others) if fraud else []
        choices.fraud_values, choices.genuine_values = [*fraud], [*genuine]
        labels: Ints = survey.table.convert(
            survey.block, survey.places[name], lambda c: words.parse_labels(c, fraud, genuine)
        )
        return labels

    def choose_features(self, features: FeatureChoice) -> None:
        survey, choices = self.survey, self.choices
        self._guard_card_numbers()
        fields = (choices.time, choices.amount, choices.card, choices.merchant)
        if "id" in (*fields, *choices.numeric, *choices.categorical):
            raise UserError("In messages, 'id' is the transaction's id. Rename that column.")
        for name in (*choices.numeric, *choices.categorical):
            if features.leaks(name):
                log.warning("Using %r as the schema says, though it %s.", name, LEAK)
        if choices.id and survey.kind(choices.id) == "number" and features.leaks(choices.id):
            log.info("%r is only the id, and no feature: it %s.", choices.id, LEAK)
        left_out = defaultdict(list)
        for name in self.free:
            if reason := "the name of the id field" if name == "id" else features.objection(name):
                left_out[reason].append(name)
                choices.ignore.append(name)
            else:
                (choices.numeric if features.is_numeric(name) else choices.categorical).append(name)
        for reason, names in left_out.items():
            log.info("Left out %s (%s).", listed(names), reason)
        known = features.labels[features.labels != UNKNOWN]
        if len(known) and not choices.time and choices.shuffle is None:
            choices.shuffle = order_gives_label_away(known == FRAUD) or None
            if choices.shuffle:
                log.info("Shuffling the rows: they have no time, and stand grouped by label.")

    def _guard_card_numbers(self) -> None:
        """Only cards and categories become tokens, so no other part may hold card numbers."""
        survey, choices = self.survey, self.choices
        for name in filter(None, (choices.id, choices.merchant, choices.amount, *choices.numeric)):
            exposed = holds_card_numbers(survey.cells(name))
            if name == choices.id and choices.card:
                ids, cards = (words.plain_text(survey.cells(n)[:100]) for n in (name, choices.card))
                pairs = zip(ids.to_pylist(), cards.to_pylist(), strict=True)
                exposed |= any(len(c) > 11 and c.isdigit() and c in own for own, c in pairs)
            if exposed:
                raise UserError(
                    f"{survey.table.path}: the column {name!r} holds card numbers, which would "
                    "reach topics and the ledger. In a schema, make it the card or ignore it."
                )

    def schema(self) -> Schema:
        choices = self.choices
        given: dict[str, Any] = msgspec.structs.asdict(choices) | {"spans_s": choices.spans_s}
        given |= {key: given[key] or None for key in _SINGLE}
        numeric = {*choices.numeric, choices.amount}
        given["numeric"] = [name for name in self.survey.places if name in numeric]
        given["time_unit"] = choices.time_unit if choices.time else "s"
        given["shuffle"] = bool(choices.shuffle)
        given |= {key: _words(given[key]) for key in ("fraud_values", "genuine_values")}
        return msgspec.convert(given, Schema)


def _words(values: list[str | int | bool]) -> list[str]:
    texts = pa.array([str(value) for value in values], pa.string())
    return list(words.label_words(texts).to_pylist())
