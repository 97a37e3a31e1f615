"""Small made-up examples with cards, a category and missing values, and quick recipes."""

import msgspec
import numpy as np

from models.schema import Schema
from models.transactions import Dataset, Transactions
from training.examples import prepare
from training.recipe import Recipe, load_recipe
from training.steps import describe_step

SCHEMA = Schema(
    numeric=("a", "b", "noise", "gappy", "flat", "amount"),
    categorical=("kind",),
    time="time",
    amount="amount",
    label="fraud",
    card="card",
)
QUICK = {"use": "logistic"}
PAPERS = ["genetic", "hybrid-vote", "iqr-shapiro", "stacking", "topsis"]


def made_up(rows=600, every=10, seed=0, kinds=("shop", "web", "phone"), shift=3.0):
    """Every tenth row is a fraud, with a high `a` and a low `b`."""
    random = np.random.default_rng(seed)
    fraud = np.arange(rows) % every == 3
    numeric = random.normal(size=(rows, 6))
    numeric[fraud, :2] += [shift, -shift]
    numeric[random.random(rows) < 0.1, 3] = np.nan
    numeric[:, 4], numeric[:, 5] = 1.0, np.round(np.exp(numeric[:, 5] + 3), 2)
    ids = np.arange(rows).astype(str).astype(object)
    cards = random.integers(20, size=rows).astype(str).astype(object)
    kind = random.choice(kinds, (rows, 1)).astype(object)
    time = np.sort([0, *random.random(rows - 2), 1]) * (rows - 1) * 600
    nowhere = np.full(rows, "", object)
    transactions = Transactions(ids, time, cards, nowhere, numeric, kind)
    return prepare(SCHEMA, Dataset(transactions, fraud.astype(np.int8), np.arange(rows)), 0)


def recipe_of(*static, sequence=(QUICK,), **settings):
    return Recipe(name="test", static=static, sequence=sequence, **{"folds": 2} | settings)


def shrunk(name):
    """A built-in recipe with all its steps, but few trees and batches."""
    recipe = load_recipe(name)
    search = recipe.search and msgspec.structs.replace(
        recipe.search, population=3, generations=2, space={"trees": (10, 20), "depth": (2, 3)}
    )
    static, sequence = ([*map(small, steps)] for steps in (recipe.static, recipe.sequence))
    return msgspec.structs.replace(recipe, static=static, sequence=sequence, search=search, folds=2)


def small(step):
    sizes = {"trees": 12, "batches": 25, "units": 8, "rate": 0.02, "epochs": 30}
    known = describe_step(step["use"])["settings"]
    if "trees" in known:
        del sizes["rate"]
    step = step | {key: size for key, size in sizes.items() if key in known}
    if "members" in step:
        step["members"] = [small(member) for member in step["members"]]
    return step | ({"top": small(step["top"])} if "top" in step else {})
