"""Card numbers outside the card's own column, as far as they can be told from other numbers."""

from collections.abc import Sequence

import numpy as np

from models.arrays import Floats
from models.tokens import card_digits, holds_issued_number, is_issued_number

SMALLEST = 4e12
"""No card network issues a smaller number."""


def among_numbers(numbers: Floats) -> list[int]:
    """The places of numbers that a card network could have issued."""
    if not (large := numbers >= SMALLEST).any():
        return []
    places = np.flatnonzero(large & (numbers < 2**53))
    pairs = zip(places.tolist(), numbers[places].tolist(), strict=True)
    return [place for place, number in pairs if is_issued_number(repr(number))]


def among_texts(texts: Sequence[str]) -> list[int]:
    """The places of texts that hold such a number."""
    if not (holding := set(filter(holds_issued_number, set(texts)))):
        return []
    return [place for place, text in enumerate(texts) if text in holding]


def own_numbers(cards: Sequence[str], columns: Sequence[Sequence[str]]) -> list[tuple[int, int]]:
    """The row and column of each text that holds the number of its own row's card."""
    wide = [n for n, texts in enumerate(columns) if max(map(len, texts), default=0) >= 12]
    if not wide or max(map(len, cards)) < 12:
        return []
    numbers = list(map(card_digits, cards))
    return [
        (row, column)
        for column in wide
        for row, (card, number, text) in enumerate(
            zip(cards, numbers, columns[column], strict=True)
        )
        if number and (number in text.replace(" ", "").replace("-", "") or card in text)
    ]
