"""Which of the columns that play no named part become features, and why the others do not."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from models.arrays import Floats, Ints
from models.transactions import FRAUD, GENUINE, MAX_TEXT
from replay.cells import matches, to_text
from replay.column_names import is_code, is_note, is_personal, is_row_number
from replay.leaks import gives_label_away, holds_card_numbers
from replay.survey import Survey

LEAK = "gives the label away"
_COUNTER = "a count of rows or time"
_FREE_TEXT = "free text"
_LEAK_ROWS = 100_000


@dataclass(frozen=True)
class FeatureChoice:
    survey: Survey
    labels: Ints
    time: Floats | None

    def is_numeric(self, name: str) -> bool:
        return self.survey.kind(name) == "number" and not is_code(name)

    def objection(self, name: str) -> str | None:
        """Why the column is no feature, or None where it is one."""
        kind, cells = self.survey.kind(name), self.survey.cells(name)
        if kind == "empty":
            return "empty"
        if is_personal(name) or matches(to_text(cells[:1000]), r"\S+@\S+\.\w+").any():
            return "personal data"
        if is_row_number(name):
            return _COUNTER
        if is_note(name) or pa.types.is_nested(cells.type):
            return _FREE_TEXT
        if holds_card_numbers(cells):
            return "card numbers"
        if kind in ("date", "clock"):
            return "another date or time"
        # Even with wrong check digits or rounded, these may be card numbers, and measure nothing.
        long_id = r"\d(?:[ -]?\d){11,}|\d[.,]?\d*[eE]\+1[1-8]"
        if matches(to_text(cells[:1000]), long_id).mean() > 0.5:
            return "long ids"
        if self.leaks(name):
            return LEAK
        if self.is_numeric(name):
            return _COUNTER if self._counts(self.survey.numbers(name)) else None
        distinct = to_text(cells).unique()
        if len(distinct) > max(20, len(cells) / 2) or len(distinct) > 10_000:
            return "too many different values for a category"
        if matches(distinct, rf"(?s:.{{{MAX_TEXT}}}.+|.*\d(?:[ -]?\d){{12}}.*)").any():
            return _FREE_TEXT
        return None

    def leaks(self, name: str) -> bool:
        survey, measured = self.survey, self.survey.kind(name) == "number"
        values = survey.numbers(name) if self.is_numeric(name) else survey.codes(name)
        if measured and not self.is_numeric(name):
            texts = to_text(survey.cells(name))
            measured = bool(matches(texts, r"\d{1,18}").all())
            values = survey.numbers(name) if measured else values
        # Both classes are thinned alike, or a rare class would look easier to tell than it is.
        rows = np.flatnonzero((self.labels == FRAUD) | (self.labels == GENUINE))
        rarer = min((self.labels == FRAUD).sum(), (self.labels == GENUINE).sum())
        rows = rows[:: max(1, min(len(rows) // _LEAK_ROWS + 1, rarer // 100))]
        return gives_label_away(values[rows], self.labels[rows] == FRAUD, measured)

    def _counts(self, values: Floats) -> bool:
        """Whether the values only ever rise, so that all later ones lie beyond those learnt."""
        if len(values) < 20:
            return False
        steps = np.diff(values)
        if (steps > 0).all():
            return True
        if self.time is not None and (np.diff(self.time) < 0).any():
            steps = np.diff(values[np.lexsort((values, self.time))])
        return bool((steps >= 0).all() and (steps > 0).sum() >= 2)
