"""Classifiers made of other classifiers."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Self

import numpy as np
from msgspec import Meta

from models import parts
from models.arrays import Flags, Floats, Matrix
from models.committees import side_by_side, tally
from models.errors import UserError
from training.classifier import Classifier
from training.folds import assign_folds
from training.steps import Step, build
from training.weights import fit_weighted

Members = Annotated[tuple[Step, ...], Meta(min_length=2)]


@dataclass
class Vote(Classifier):
    """The members' majority vote. Their mean probability ranks rows with equal votes."""

    members: Members
    seed: int = 0

    takes_missing = False
    needs_scaling = True

    def check(self, where: str) -> None:
        for number, step in enumerate(self.members):
            _check_member(step, f"{where}.members[{number}]")

    def _fit_members(self, X: Matrix, y: Flags, weight: Floats | None) -> list[Any]:
        return [fit_weighted(build(step, self.seed), X, y, weight) for step in self.members]

    def fit(self, X: Matrix, y: Flags, sample_weight: Floats | None = None) -> Self:
        self.members_ = self._fit_members(X, y, sample_weight)
        return self

    def decision_function(self, X: Matrix) -> Floats:
        return tally([member.decision_function(X) for member in self.members_])

    def export(self, files: dict[str, bytes]) -> parts.Part:
        return parts.Vote(tuple(member.export(files) for member in self.members_))


@dataclass
class Stack(Vote):
    """A `top` classifier over the members' log-odds, which it learns from out of fold."""

    top: Step = field(default_factory=lambda: {"use": "forest"})
    folds: Annotated[int, Meta(ge=2, le=10)] = 2

    def check(self, where: str) -> None:
        super().check(where)
        _check_member(self.top, f"{where}.top")

    def fit(self, X: Matrix, y: Flags, sample_weight: Floats | None = None) -> Self:
        weight = np.ones(len(y)) if sample_weight is None else sample_weight
        fold = assign_folds(y, self.folds)
        opinions = np.empty((len(y), len(self.members)), np.float32)
        for held in (fold == number for number in np.unique(fold)):
            members = self._fit_members(X[~held], y[~held], weight[~held])
            opinions[held] = side_by_side([member.decision_function(X[held]) for member in members])
        self.top_ = fit_weighted(build(self.top, self.seed), opinions, y, weight)
        return super().fit(X, y, weight)

    def decision_function(self, X: Matrix) -> Floats:
        opinions = side_by_side([member.decision_function(X) for member in self.members_])
        logits: Floats = self.top_.decision_function(opinions)
        return logits

    def export(self, files: dict[str, bytes]) -> parts.Part:
        members = tuple(member.export(files) for member in self.members_)
        return parts.Stack(members, self.top_.export(files))


def _check_member(step: Step, where: str) -> None:
    member = build(step, 0, where)
    if not isinstance(member, Classifier) or member.reads_sequences:
        raise UserError(f"{where}: {step['use']} is not a classifier of single transactions.")
