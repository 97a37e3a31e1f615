"""The data sets, and a cache of each run's test scores."""

import functools
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from models.schema import Schema
from models.transactions import Dataset, Transactions
from training.fit import BEST_F1, fit
from training.recipe import Recipe
from training.splits import Fold, Split
from training.thresholds import choose_threshold

SPLIT_SEED = 42
Run = dict[str, np.ndarray]


class OutOfTime(Exception):
    pass


@dataclass(frozen=True)
class Bench:
    data: Path
    cache: Path
    deadline: float

    def cached(self, name: str, make: Callable[[], Run]) -> Run:
        path = self.cache / f"{name}.npz"
        if not path.exists():
            if time.monotonic() > self.deadline:
                raise OutOfTime(name)
            print(f"running {name}", file=sys.stderr, flush=True)
            self.cache.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(".partial.npz")
            np.savez(partial, **make())
            partial.replace(path)
        return dict(np.load(path))

    @functools.cache  # noqa: B019
    def dataset(self, name: str) -> tuple[Schema, Dataset]:
        if name == "creditcard":
            table = pd.read_csv(next(self.data.glob("creditcard.csv*")))
            return _dataset(table.iloc[:, 1:-1], table.Class == 1, table.Time, "Amount")
        if name == "abstract":
            table = pd.read_csv(self.data / "abstract.csv")
            return _dataset(table.iloc[:, 2:-1], table.isFradulent == "Y")
        file, positive = {"german": ("german.data", 2), "australian": ("australian.dat", 1)}[name]
        table = pd.read_csv(self.data / file, sep=r"\s+", header=None).add_prefix("a")
        return _dataset(table.iloc[:, :-1], table.iloc[:, -1] == positive)

    @functools.cache  # noqa: B019
    def folds(self, data: str, split: str) -> list[Fold]:
        return Split.parse(split).folds(*self.dataset(data), SPLIT_SEED)

    def runs(self, name: str, recipe: Recipe, split: str, data: str = "creditcard") -> list[Run]:
        """A recipe fitted as `fraudstream evaluate` fits it, for each fold of the split."""

        def run(number: int) -> Run:
            return _run(recipe, self.dataset(data)[0], self.folds(data, split)[number])

        parsed = Split.parse(split)
        return [
            self.cached(f"{data}-{name}-{split.replace(':', '')}-{n}", functools.partial(run, n))
            for n in range(int(parsed.size) if parsed.kind == "cv" else 1)
        ]


def _dataset(
    table: pd.DataFrame, fraud: pd.Series, times: pd.Series | None = None, amount: str | None = None
) -> tuple[Schema, Dataset]:
    numbers, texts = table.select_dtypes("number"), table.select_dtypes(exclude="number")
    schema = Schema(
        numeric=tuple(numbers),
        categorical=tuple(texts),
        time=None if times is None else "Time",
        amount=amount,
        label="label",
    )
    row, blank = np.arange(len(table)), np.full(len(table), "", object)
    clock = np.asarray(row if times is None else times, float)
    own = Transactions(blank, clock, blank, blank, numbers.to_numpy(float), texts.to_numpy(object))
    return schema, Dataset(own, fraud.to_numpy(np.int8), row)


def _run(recipe: Recipe, schema: Schema, fold: Fold) -> Run:
    train, test = fold.training(schema, 0), fold.testing(schema, 0)
    began = time.process_time()
    fitted = fit(recipe, train)
    fit_s = time.process_time() - began
    model, held = fitted.model, fitted.held_out
    scores = model.score(test.features)
    began = time.process_time()
    for start in range(0, min(len(test), 20_000), 2000):
        model.score(test.features[start : start + 2000])
    serve_us = (time.process_time() - began) / min(len(test), 20_000) * 1e6
    alerts = {
        f"{channel}_alert": getattr(scores, channel)
        >= choose_threshold(BEST_F1, held.examples, getattr(held.scores, channel), held.weight)
        for channel in ("static", "sequence")
    }
    facts = {"row": fold.dataset.row[fold.judged], "fraud": test.fraud}
    costs = {"fit_s": np.array(fit_s), "serve_us": np.array(serve_us)}
    return facts | vars(scores) | alerts | {"fused_alert": scores.alert} | costs
