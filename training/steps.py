"""Every step that a recipe may name. A step's module is imported only when a recipe uses it.

A step is a dataclass and a scikit-learn estimator, and its fields are its settings. A channel's
last step has `fit(X, y, sample_weight)`, `predict_proba(X)` and `export(files) -> Part`. X is the
encoded matrix, or the encoded `Features` where the step sets `reads_sequences`.
"""

import difflib
import hashlib
import importlib
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

import msgspec

from models.errors import UserError

Step = dict[str, Any]
"""A step as a recipe writes it: its name under `use`, and its settings."""

STEPS = {
    "default-trees": "default_trees.DefaultTrees",
    "default-network": "default_network.DefaultNetwork",
}


def build(step: Step, seed: int, where: str = "step") -> Any:
    """The unfitted estimator. `where` places the step in its recipe, for errors."""
    settings = dict(step)
    name = settings.pop("use", None)
    if not isinstance(name, str) or name not in STEPS:
        raise UserError(f"{where}.use: {not_among(name, 'a step', STEPS)}")
    module, _, title = STEPS[name].rpartition(".")
    kind = getattr(importlib.import_module(f"training.{module}"), title)
    known = {field.name for field in fields(kind)}
    for key in settings:
        if key not in known - {"seed"}:
            problem = not_among(key, f"a setting of {name}", known - {"seed"})
            raise UserError(f"{where}.{key}: {problem}")
    try:
        return msgspec.convert(settings | ({"seed": seed} if "seed" in known else {}), kind)
    except msgspec.ValidationError as error:
        raise UserError(f"{where} ({name}): {str(error).replace('$.', '')}.") from None


def not_among(word: object, what: str, choices: Iterable[str] | Mapping[str, object]) -> str:
    names = sorted(choices)
    near = difflib.get_close_matches(str(word), names, 1)
    guess = f" Did you mean {near[0]!r}?" if near else ""
    listed = f"The choices are: {', '.join(names)}." if names else "It has none."
    return f"{word!r} is not {what}.{guess} {listed}"


def store(files: dict[str, bytes], content: bytes, suffix: str) -> str:
    """Add a file to a model's files, named by its content. Returns the name."""
    name = f"{hashlib.sha256(content).hexdigest()[:12]}.{suffix}"
    files[name] = content
    return name
