"""Column transforms. Training calls these same functions, so trees split on identical bits."""

from collections.abc import Sequence

import msgspec
import numpy as np

from models.arrays import Floats, Matrix
from models.encoding import LARGEST
from models.features import Features
from models.runner import Runner


def _narrow(values: Floats) -> Matrix:
    narrowed: Matrix = np.clip(values, -LARGEST, LARGEST).astype(np.float32)
    return narrowed


class Pick(msgspec.Struct, frozen=True, tag="pick"):
    columns: tuple[int, ...]

    def __call__(self, matrix: Matrix) -> Matrix:
        return matrix.take(self.columns, axis=1)


class Fill(msgspec.Struct, frozen=True, tag="fill"):
    """What stands in for a missing value in each column."""

    values: tuple[float, ...]

    def __call__(self, matrix: Matrix) -> Matrix:
        return np.where(np.isnan(matrix), np.array(self.values, np.float32), matrix)


class Scale(msgspec.Struct, frozen=True, tag="scale"):
    centres: tuple[float, ...]
    widths: tuple[float, ...]

    def __call__(self, matrix: Matrix) -> Matrix:
        return _narrow((matrix - np.array(self.centres)) / np.array(self.widths))


class Cap(msgspec.Struct, frozen=True, tag="cap"):
    lows: tuple[float, ...]
    highs: tuple[float, ...]

    def __call__(self, matrix: Matrix) -> Matrix:
        return _narrow(np.clip(matrix, np.array(self.lows), np.array(self.highs)))


class Project(msgspec.Struct, frozen=True, tag="project"):
    """The only transform that mixes columns."""

    centres: tuple[float, ...]
    axes: tuple[tuple[float, ...], ...]

    def __call__(self, matrix: Matrix) -> Matrix:
        return _narrow((matrix - np.array(self.centres)) @ np.array(self.axes).T)


Transform = Pick | Fill | Scale | Cap | Project


def transformed(features: Features, transforms: Sequence[Transform], *, steps: bool) -> Features:
    """With `steps`, they get the matrix's columns too: those that a step lacks are missing."""
    matrix, past = features.matrix, features.steps
    if steps and transforms:
        lacking = matrix.shape[1] - past.shape[1]
        past = np.pad(past, ((0, 0), (0, lacking)), constant_values=np.nan)
    for transform in transforms:
        matrix, past = transform(matrix), transform(past) if steps else past
    return Features(matrix, past, features.sequences)


class TransformedRunner(Runner):
    def __init__(self, transforms: Sequence[Transform], inner: Runner, *, steps: bool) -> None:
        self._transforms, self._inner, self._steps = transforms, inner, steps
        if not any(isinstance(transform, Project) for transform in transforms):
            self.shap_cost = inner.shap_cost

    def logits(self, features: Features) -> Floats:
        return self._inner.logits(transformed(features, self._transforms, steps=self._steps))

    def contributions(self, features: Features, *, exact: bool) -> Floats:
        origins = np.arange(features.matrix.shape[1])
        for transform in self._transforms:
            if isinstance(transform, Pick):
                origins = origins.take(transform.columns)
        seen = transformed(features, self._transforms, steps=self._steps)
        shares = np.zeros(features.matrix.shape)
        shares[:, origins] = self._inner.contributions(seen, exact=exact)
        return shares
