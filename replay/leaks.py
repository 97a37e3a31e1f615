"""Finds what would flatter a model or expose a card: columns that must not be features."""

import numpy as np

from models.arrays import Flags, Floats
from models.tokens import CARD_DIGITS, is_card_number, passes_luhn
from replay.cells import Cells, is_number, matches
from replay.words import plain_text

_FEW_VALUES = 30


def gives_label_away(values: Floats, fraud: Flags, ordered: bool) -> bool:
    """Whether one column by itself tells frauds from genuine rows, all but without error.

    `ordered` says that the values are measures, and not codes. An honest signal overlaps: the
    best column of creditcard.csv makes half as many errors as there are frauds.
    """
    rarer = min(fraud.sum(), (~fraud).sum())
    if rarer < 5:
        return False
    missing = np.isnan(values)
    if rarer >= 10 and min((missing != fraud).sum(), (missing == fraud).sum()) <= 0.05 * rarer:
        return True
    distinct, codes = np.unique(values, return_inverse=True)
    frauds = np.bincount(codes, fraud, len(distinct))
    genuine = np.bincount(codes, ~fraud, len(distinct))
    # A value seen once or twice predicts its own rows, which proves nothing.
    seen = frauds + genuine >= (1 if len(distinct) <= min(_FEW_VALUES, rarer) else 5)
    errors = np.minimum(frauds, genuine)[seen].sum()
    errors += min(frauds[~seen].sum(), genuine[~seen].sum())
    return bool(errors <= 0.05 * rarer) or (ordered and threshold_gives_label_away(values, fraud))


def threshold_gives_label_away(values: Floats, fraud: Flags) -> bool:
    """Whether nearly all frauds lie on one side of some value, and the rest on the other."""
    rarer = min(fraud.sum(), (~fraud).sum())
    if rarer < 40:  # so few can all lie beyond a threshold by luck
        return False
    _, codes = np.unique(values, return_inverse=True)
    errors = np.cumsum(np.bincount(codes, np.where(fraud, 1, -1))) + (~fraud).sum()
    return bool(np.minimum(errors, len(fraud) - errors).min() <= 0.01 * rarer)


def order_gives_label_away(fraud: Flags) -> bool:
    """Whether the rows stand grouped by label, so that a row's neighbours tell its own."""
    expected_changes = 2 * fraud.sum() * (1 - fraud.mean())
    return bool((fraud[1:] != fraud[:-1]).sum() < 0.25 * expected_changes)


def holds_card_numbers(cells: Cells) -> bool:
    """Whether a column's long numbers carry a card's check digit far more often than by chance."""
    head = cells[:20_000]
    # A number with few digits before its point is none, and spelling out fractions is slow.
    if is_number(head) and _are_small(head):
        return False
    texts = plain_text(head).unique()[:2000].to_pylist()
    checked = [passes_luhn(text) for text in texts if is_card_number(text)]
    return len(checked) >= min(4, len(texts)) and sum(checked) > 0.8 * len(checked)


def _are_small(numbers: Cells) -> bool:
    sizes = np.abs(numbers.to_numpy(zero_copy_only=False), dtype=np.float64)
    return not (sizes >= 10 ** (CARD_DIGITS - 1)).any()


def holds_people(cells: Cells) -> bool:
    """Whether a column that could identify a customer does so by name or e-mail address."""
    pattern = r"\pL[\pL.',-]*(?: [\pL.'-]+)+|\S+@\S+"
    return bool(matches(plain_text(cells[:1000]), pattern).mean() > 0.5)
