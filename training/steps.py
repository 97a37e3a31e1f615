"""Every step that a recipe may name. A step's module is imported only when a recipe uses it.

A step is a dataclass and a scikit-learn estimator, and its fields are its settings. It changes
columns (`transform`) or training rows (`fit_resample`), or it is a `Classifier` and comes last.
"""

import hashlib
import importlib
from dataclasses import MISSING, fields
from typing import Any

from models.errors import UserError
from training.settings import not_among, settle

Step = dict[str, Any]
"""A step as a recipe writes it: its name under `use`, and its settings."""

STEPS = {
    "drop-duplicates": "methods.cleaners.DropDuplicates",
    "drop-missing": "methods.cleaners.DropMissing",
    "sample-genuine": "methods.cleaners.SampleGenuine",
    "thin-genuine": "methods.cleaners.ThinGenuine",
    "drop-columns": "methods.transformers.DropColumns",
    "fill-missing": "methods.transformers.FillMissing",
    "cap-iqr": "methods.transformers.CapIqr",
    "standardize": "methods.transformers.Standardize",
    "min-max": "methods.transformers.MinMax",
    "robust-scale": "methods.transformers.RobustScale",
    "pca": "methods.transformers.Pca",
    "drop-correlated": "methods.transformers.DropCorrelated",
    "select": "methods.selection.Select",
    "smote": "methods.resamplers.Smote",
    "borderline-smote": "methods.resamplers.BorderlineSmote",
    "adasyn": "methods.resamplers.Adasyn",
    "smoten": "methods.resamplers.Smoten",
    "random-oversample": "methods.resamplers.RandomOversample",
    "smote-enn": "methods.resamplers.SmoteEnn",
    "smote-tomek": "methods.resamplers.SmoteTomek",
    "enn": "methods.resamplers.Enn",
    "tomek": "methods.resamplers.Tomek",
    "tree": "methods.forests.DecisionTree",
    "forest": "methods.forests.Forest",
    "extra-trees": "methods.forests.ExtraTrees",
    "adaboost": "methods.forests.AdaBoost",
    "gradient-boosting": "methods.forests.GradientBoosting",
    "xgboost": "methods.boosters.XGBoost",
    "lightgbm": "methods.boosters.LightGbm",
    "catboost": "methods.boosters.CatBoost",
    "logistic": "methods.formulas.Logistic",
    "naive-bayes": "methods.formulas.NaiveBayes",
    "svm": "methods.formulas.Svm",
    "knn": "methods.formulas.Knn",
    "mlp": "methods.formulas.Mlp",
    "cnn": "methods.networks.Cnn",
    "bilstm": "methods.networks.Bilstm",
    "cnn-bilstm": "methods.networks.CnnBilstm",
    "recurrent": "methods.networks.Recurrent",
    "vote": "methods.ensembles.Vote",
    "stack": "methods.ensembles.Stack",
    "default-trees": "default_trees.DefaultTrees",
    "default-network": "default_network.DefaultNetwork",
}


def build(step: Step, seed: int, where: str = "step") -> Any:
    """The unfitted estimator. `where` places the step in its recipe, for errors."""
    settings = dict(step)
    name = settings.pop("use", None)
    if not isinstance(name, str) or name not in STEPS:
        raise UserError(f"{where}.use: {not_among(name, 'a step', STEPS)}")
    estimator = settle(step_class(name), settings, where, seed=seed)
    if hasattr(estimator, "check"):
        estimator.check(where)
    return estimator


def step_class(name: str) -> Any:
    module, _, title = STEPS[name].rpartition(".")
    return getattr(importlib.import_module(f"training.{module}"), title)


def describe_step(name: str) -> dict[str, Any]:
    """What it does, and its settings with their defaults: None where there is none."""
    kind = step_class(name)
    settings = {
        field.name: None if field.default is MISSING else field.default
        for field in fields(kind)
        if field.name != "seed"
    }
    return {"name": name, "about": kind.__doc__.splitlines()[0], "settings": settings}


def store(files: dict[str, bytes], content: bytes, suffix: str) -> str:
    """Add a file to a model's files, named by its content. Returns the name."""
    name = f"{hashlib.sha256(content).hexdigest()[:12]}.{suffix}"
    files[name] = content
    return name
