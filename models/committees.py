"""Parts at work whose log-odds come from other parts'."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from models.arrays import Floats, Matrix
from models.features import Features
from models.runner import Runner, logit, sigmoid

TIE = 1e-4
"""A member this near to even odds votes genuine, so that rounding cannot turn a split forest."""


def tally(logits: Sequence[Floats]) -> Floats:
    """Above 0 just where most members say fraud. Their mean probability ranks equal votes."""
    votes = (np.array(logits) > TIE).sum(0)
    return logit((votes + sigmoid(np.array(logits)).mean(0)) / (len(logits) + 1))


def side_by_side(logits: Sequence[Floats]) -> Matrix:
    """What a stack's last model sees."""
    return np.column_stack(logits).astype(np.float32)


class VoteRunner(Runner):
    def __init__(self, members: list[Runner]) -> None:
        self._members = members

    def logits(self, features: Features) -> Floats:
        return tally([member.logits(features) for member in self._members])


class StackRunner(Runner):
    def __init__(self, members: list[Runner], top: Runner) -> None:
        self._members, self._top = members, top

    def logits(self, features: Features) -> Floats:
        opinions = side_by_side([member.logits(features) for member in self._members])
        return self._top.logits(replace(features, matrix=opinions))
