"""Keeping the features that one or several scorers think best."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta
from scipy.stats import rankdata

from models.arrays import Flags, Floats, Matrix
from models.transforms import Pick, Transform
from training.folds import at_most
from training.methods.bounds import Count, Rows
from training.methods.scorers import ScorerName, score_features
from training.methods.transformers import Transformer


def closeness(scores: Floats) -> Floats:
    """TOPSIS: how much nearer each column is to the best of every row than to the worst."""
    to_best = np.linalg.norm(scores - scores.max(1, keepdims=True), axis=0)
    to_worst = np.linalg.norm(scores - scores.min(1, keepdims=True), axis=0)
    near: Floats = to_worst / np.maximum(to_best + to_worst, 1e-12)
    return near


@dataclass
class Select(Transformer):
    """Keep the best features `by` the scorers, which see at most `max_rows` of each class."""

    by: Annotated[tuple[ScorerName, ...], Meta(min_length=1)] = ("forest",)
    keep: Count | tuple[Count, ...] = 15
    combine: Literal["rank", "topsis", "vote", "union"] = "rank"
    votes: Count = 3
    max_rows: Rows = 10_000
    seed: int = 0

    def __post_init__(self) -> None:
        each = self.combine in ("vote", "union")
        if not isinstance(self.keep, int) and not (each and len(self.keep) == len(self.by)):
            raise ValueError("keep is one number, or for a vote or a union one for each scorer")
        if self.combine == "vote" and self.votes > len(self.by):
            raise ValueError(f"votes is {self.votes}, but `by` names only {len(self.by)} scorers")

    def learn(self, X: Matrix, y: Flags) -> Transform:
        rows = at_most(self.max_rows, [y, ~y], self.seed)
        X, y = X[rows], y[rows]
        varied = np.flatnonzero(np.ptp(X, axis=0) > 0)
        if len(varied) <= np.min(self.keep):
            return Pick(tuple(varied.tolist()) or (0,))
        scores = np.array([score_features(name, X[:, varied], y, self.seed) for name in self.by])
        return Pick(tuple(varied[self.choose(scores)].tolist()))

    def choose(self, scores: Floats) -> Flags:
        """Which columns to keep, given a row of scores from each scorer."""
        places = rankdata(-scores, "ordinal", axis=1)
        chosen: Flags
        if self.combine in ("vote", "union"):
            backers = (places <= np.reshape(self.keep, (-1, 1))).sum(0)
            chosen = backers >= min(self.votes if self.combine == "vote" else 1, backers.max())
        else:
            merit = closeness(scores) if self.combine == "topsis" else -places.mean(0)
            chosen = rankdata(-merit, "ordinal") <= self.keep
        return chosen
