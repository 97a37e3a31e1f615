"""The parts that a channel is built from, and those that combine other parts.

A part is a tagged Struct with `load(files) -> Runner`. To add one, name it in `Part`.
"""

from __future__ import annotations

import msgspec
import numpy as np

from models.arrays import Floats
from models.committees import StackRunner, VoteRunner
from models.features import Features
from models.lstm import Lstm
from models.network import Network
from models.runner import Files, Runner
from models.transforms import Transform, TransformedRunner
from models.trees import Trees


class Mean(msgspec.Struct, frozen=True, tag="mean"):
    """The weighted sum of its members' log-odds."""

    members: tuple[Part, ...]
    weights: tuple[float, ...]

    def load(self, files: Files) -> Runner:
        return MeanRunner([member.load(files) for member in self.members], self.weights)


class MeanRunner(Runner):
    def __init__(self, members: list[Runner], weights: tuple[float, ...]) -> None:
        self._members = list(zip(weights, members, strict=True))
        costs = [member.shap_cost for member in members if member.shap_cost is not None]
        self.shap_cost = sum(costs) if len(costs) == len(members) else None

    def logits(self, features: Features) -> Floats:
        total: Floats = np.sum([w * member.logits(features) for w, member in self._members], 0)
        return total

    def contributions(self, features: Features, *, exact: bool) -> Floats:
        shares = [w * member.contributions(features, exact=exact) for w, member in self._members]
        total: Floats = np.sum(shares, 0)
        return total


class Transformed(msgspec.Struct, frozen=True, tag="transformed"):
    """A part behind transforms, which apply to the steps too where it reads them."""

    transforms: tuple[Transform, ...]
    part: Part
    steps: bool = False

    def load(self, files: Files) -> Runner:
        return TransformedRunner(self.transforms, self.part.load(files), steps=self.steps)


class Vote(msgspec.Struct, frozen=True, tag="vote"):
    members: tuple[Part, ...]

    def load(self, files: Files) -> Runner:
        return VoteRunner([member.load(files) for member in self.members])


class Stack(msgspec.Struct, frozen=True, tag="stack"):
    """`top` sees a column of log-odds for each member."""

    members: tuple[Part, ...]
    top: Part

    def load(self, files: Files) -> Runner:
        return StackRunner([member.load(files) for member in self.members], self.top.load(files))


Part = Trees | Network | Lstm | Mean | Transformed | Vote | Stack
