"""Which rows train and which test, and what each side is allowed to see."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold, train_test_split

from models.arrays import Flags, Ints
from models.durations import format_duration
from models.errors import UserError
from models.schema import Schema
from models.transactions import FRAUD, UNKNOWN, Dataset
from training.examples import Examples, prepare
from training.fit import LEAST_OF_A_CLASS

MOST_FOLDS = 20


@dataclass(frozen=True)
class Fold:
    """`train` and `test` flag rows of `dataset`. Either may hold rows with no label."""

    dataset: Dataset
    train: Flags
    test: Flags
    by_time: bool
    duplicates: int
    """Rows kept out of training because they are exact copies of a test row."""

    @classmethod
    def of(cls, schema: Schema, dataset: Dataset, test: Flags, *, by_time: bool) -> Self:
        values = _value_hashes(schema, dataset)
        copies = ~test & np.isin(values, values[test])
        return cls(dataset, ~test & ~copies, test, by_time, int(copies.sum()))

    def training(self, schema: Schema, label_delay_s: float) -> Examples:
        """The rows to fit on, whose features are made with the test rows out of the room."""
        own = self.dataset[self.train]
        known = own.label != UNKNOWN
        if self.by_time:
            now = self.dataset.transactions.time[self.test][0]
            late = known & (own.transactions.time + label_delay_s > now)
            known &= ~late
            frauds = own.label == FRAUD
            if frauds[known].sum() < LEAST_OF_A_CLASS and frauds[late].any():
                raise UserError(
                    f"At a label delay of {format_duration(label_delay_s)}, only "
                    f"{frauds[known].sum()} frauds are known when the test rows start. "
                    "Train on a larger share, or give a shorter --label-delay."
                )
        return prepare(schema, own, label_delay_s)[known]

    def testing(self, schema: Schema, label_delay_s: float) -> Examples:
        """The rows to judge, whose windows hold all earlier rows.

        By time, a test label reaches merchant risk after its delay, as it does in service.
        Otherwise none does, since the model has been fitted on that merchant's future.
        """
        seen = self.dataset
        if not self.by_time:
            seen = replace(seen, label=np.where(self.test, np.int8(UNKNOWN), seen.label))
        examples = replace(prepare(schema, seen, label_delay_s), fraud=self.dataset.label == FRAUD)
        return examples[self.judged]

    @property
    def judged(self) -> Flags:
        return np.asarray(self.test & (self.dataset.label != UNKNOWN))


@dataclass(frozen=True)
class Split:
    kind: Literal["time", "stratified", "cv"]
    size: float
    """The share that trains, the share that tests, or the number of folds."""

    @classmethod
    def parse(cls, text: str) -> Self:
        match text.split(":"):
            case ["cv", count] if count in map(str, range(2, MOST_FOLDS + 1)):
                return cls("cv", int(count))
            case ["time" | "stratified" as kind, share] if 0 < pd.to_numeric(share, "coerce") < 1:
                return cls("time" if kind == "time" else "stratified", float(share))
        raise UserError(
            f"{text!r} is not a split. Write time:0.8 to train on the first 80%, stratified:0.3 "
            f"to test on a random 30%, or cv:5 for 5 folds (2 to {MOST_FOLDS})."
        )

    def __str__(self) -> str:
        return f"{self.kind}:{self.size:g}"

    def folds(self, schema: Schema, dataset: Dataset, seed: int) -> list[Fold]:
        """Shares are of the labelled rows."""
        by_time = self.kind == "time"
        if not by_time and schema.time is None:
            dataset = _shuffled(dataset, seed)
        folds = []
        for rows in self._test_rows(dataset, seed):
            test = np.zeros(len(dataset), bool)
            test[rows] = True
            folds.append(Fold.of(schema, dataset, test, by_time=by_time))
            self._check(dataset.label[folds[-1].judged] == FRAUD, "The test rows hold", 1)
        return folds

    def _test_rows(self, dataset: Dataset, seed: int) -> list[Ints]:
        rows = np.flatnonzero(dataset.label != UNKNOWN)
        least = int(self.size) if self.kind == "cv" else 2
        self._check(dataset.label[rows] == FRAUD, "The file holds", least)
        if self.kind == "time":
            return [np.arange(rows[int(self.size * len(rows))], len(dataset))]
        rows = rows[np.argsort(dataset.row[rows])]
        fraud = dataset.label[rows] == FRAUD
        if self.kind == "cv":
            folds = StratifiedKFold(int(self.size), shuffle=True, random_state=seed)
            return [rows[test] for _, test in folds.split(rows, fraud)]
        if min(self.size, 1 - self.size) * len(rows) < 2:
            raise UserError(f"{self} leaves one side under 2 rows. Choose a share nearer 0.5.")
        return [train_test_split(rows, test_size=self.size, stratify=fraud, random_state=seed)[1]]

    def _check(self, fraud: Flags, place: str, least: int) -> None:
        frauds, genuine = int(fraud.sum()), int((~fraud).sum())
        if min(frauds, genuine) < least:
            raise UserError(
                f"{place} {frauds:,} frauds and {genuine:,} genuine transactions, and {self} needs "
                f"at least {least} of each. Choose another split, or give it more labelled data."
            )


def _shuffled(dataset: Dataset, seed: int) -> Dataset:
    """A file with no times may be sorted by label, and a row's neighbours would give it away."""
    mixed = dataset[np.random.default_rng(seed).permutation(len(dataset))]
    return replace(mixed, transactions=replace(mixed.transactions, time=dataset.transactions.time))


def _value_hashes(schema: Schema, dataset: Dataset) -> Ints:
    """Equal for rows that differ at most in id and label."""
    own = dataset.transactions
    columns = [*own.numeric.T, *own.categorical.T, own.card, own.merchant]
    hashes = np.zeros(len(dataset), np.uint64)
    for column in [*columns, own.time] if schema.time else columns:
        hashes = pd.util.hash_array(hashes) + pd.util.hash_array(column)
    return hashes.view(np.int64)
