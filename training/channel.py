"""Fitting a channel's steps in order, and exporting them as one part."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from models.arrays import Flags, Floats, Selection
from models.errors import UserError
from models.features import Features
from models.parts import Part, Transformed
from models.transforms import Fill, Pick, Project, Scale, Transform, transformed
from training.steps import Step, build
from training.weights import fit_weighted, repeats


@dataclass(frozen=True)
class Stage:
    """Training rows after some of a channel's steps, and the transforms learnt on the way."""

    features: Features
    """Its matrix is transformed. Its steps are not, until a network needs them."""
    fraud: Flags
    emphasis: Floats
    labels: tuple[tuple[str, str], ...]
    """Each column's feature name and part."""
    width: int
    """How many columns there were before the first step."""
    transforms: tuple[Transform, ...] = ()

    def __getitem__(self, rows: Selection) -> Self:
        fraud, emphasis = self.fraud[rows], self.emphasis[rows]
        return replace(self, features=self.features[rows], fraud=fraud, emphasis=emphasis)

    def after(self, steps: Sequence[Step], seed: int) -> Self:
        stage = self
        for step in steps:
            estimator = build(step, seed)
            stage = stage._ready_for(estimator)._apply(estimator)
        return stage

    def finish(self, step: Step, seed: int, files: dict[str, bytes]) -> Part:
        """Fit the channel's classifier, and export it behind the transforms."""
        last = build(step, seed)
        stage = self._ready_for(last)
        rows: Any = stage.features.matrix
        if not (np.fmax.reduce(rows) > np.fmin.reduce(rows)).any():
            raise UserError(
                f"No feature that reaches {step['use']} differs between the training rows, so "
                "there is nothing to learn from. Check the data's columns and the recipe's steps."
            )
        if last.reads_sequences:
            bare = replace(stage.features, matrix=np.empty((0, stage.width), np.float32))
            rows = replace(transformed(bare, stage.transforms, steps=True), matrix=rows)
        part: Part = fit_weighted(last, rows, stage.fraud, stage.emphasis).export(files)
        return (
            Transformed(stage.transforms, part, last.reads_sequences) if stage.transforms else part
        )

    def _ready_for(self, estimator: Any) -> Self:
        stage, kinds = self, {type(transform) for transform in self.transforms}
        # Any column may be missing when served, whether or not it ever was in training.
        if not estimator.takes_missing and Fill not in kinds:
            stage = stage.after([{"use": "fill-missing"}], 0)
        if getattr(estimator, "needs_scaling", False) and Scale not in kinds:
            stage = stage.after([{"use": "standardize"}], 0)
        return stage

    def _apply(self, estimator: Any) -> Self:
        matrix = self.features.matrix
        if getattr(estimator, "makes_rows", False):
            rows = repeats(self.fraud, self.emphasis)
            matrix, fraud = estimator.fit_resample(matrix[rows], self.fraud[rows])
            no_past = np.zeros((len(fraud), 0), np.int32)
            features = Features(matrix, self.features.steps, no_past)
            return replace(self, features=features, fraud=fraud, emphasis=np.ones(len(fraud)))
        if hasattr(estimator, "fit_resample"):
            estimator.fit_resample(matrix, self.fraud)
            return self[estimator.sample_indices_]
        transform = estimator.fit(matrix, self.fraud, self.labels).transform_
        labels = self.labels
        if isinstance(transform, Pick):
            labels = tuple(labels[column] for column in transform.columns)
        elif isinstance(transform, Project):
            labels = tuple((f"component_{n + 1}", "") for n in range(len(transform.axes)))
        features = replace(self.features, matrix=transform(matrix))
        transforms = (*self.transforms, transform)
        return replace(self, features=features, labels=labels, transforms=transforms)


def check_channel(steps: Sequence[Step], places: Sequence[str]) -> None:
    """Refuse steps that cannot work in this order. `places` says where each is in the recipe."""
    built = [build(step, 0, place) for step, place in zip(steps, places, strict=True)]
    for estimator, step, place in zip(built, steps, places, strict=True):
        name, classifies = step["use"], hasattr(estimator, "predict_proba")
        if classifies and estimator is not built[-1]:
            raise UserError(
                f"{place}: {name} is a classifier, so it must come last. "
                "To use several, make them the members of a vote or a stack."
            )
        if estimator is built[-1] and not classifies:
            raise UserError(f"{place}: a channel ends with a classifier, and {name} is not one.")
        if getattr(estimator, "makes_rows", False) and getattr(built[-1], "reads_sequences", False):
            raise UserError(
                f"{place}: {name} makes rows that have no past, which {steps[-1]['use']} needs. "
                "Leave it out of this channel."
            )
