"""How a model version turns category codes into numbers that its channels can use."""

import msgspec
import numpy as np

from models.arrays import Ints, Matrix
from models.features import Features

LARGEST = 1e18
"""Values are cut to this size, so that their sums and squares stay finite in float32."""


class Category(msgspec.Struct, frozen=True):
    """A categorical column's known codes, in rising order, and the share of rows that had each."""

    column: int
    codes: tuple[float, ...]
    shares: tuple[float, ...]
    flagged: tuple[float, ...]
    """The codes that get a 0/1 column of their own."""


class Encoding(msgspec.Struct, frozen=True):
    """A category becomes its share of the training rows, and the flags follow the last column."""

    categories: tuple[Category, ...] = ()


def _narrow(values: tuple[float, ...]) -> Matrix:
    return np.array(values, np.float32)


class Encoder:
    def __init__(self, encoding: Encoding) -> None:
        self._tables = [
            (c.column, _narrow(c.codes), _narrow(c.shares), _narrow(c.flagged))
            for c in encoding.categories
        ]

    def __call__(self, features: Features) -> Features:
        flags = [features.matrix[:, [column]] == flagged for column, _, _, flagged in self._tables]
        matrix = self._in_place_of_codes(features.matrix)
        if flags:
            matrix = np.column_stack([matrix, *flags])
        return Features(matrix, self._in_place_of_codes(features.steps), features.sequences)

    def origins(self, width: int) -> Ints:
        """For each encoded column, which of the `width` features it came from."""
        flags = [np.full(len(flagged), column) for column, _, _, flagged in self._tables]
        return np.concatenate([np.arange(width), *flags])

    def _in_place_of_codes(self, raw: Matrix) -> Matrix:
        encoded: Matrix = np.clip(raw, -LARGEST, LARGEST)
        for column, codes, shares, _ in self._tables:
            seen = raw[:, column]
            encoded[:, column] = np.where(np.isnan(seen), np.nan, 0)
            if len(codes):
                place = np.minimum(np.searchsorted(codes, seen), len(codes) - 1)
                known = codes[place] == seen
                encoded[known, column] = shares[place[known]]
        return encoded
