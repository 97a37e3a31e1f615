"""A recipe: the steps of each channel, read from a short TOML file."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from models.errors import UserError
from training.steps import Step, build, not_among

BUILT_IN = Path(__file__).with_name("recipes")


class Recipe(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    about: str = ""
    static: tuple[Step, ...]
    sequence: tuple[Step, ...]
    fusion: Literal["blend", "either"] = "blend"
    folds: Annotated[int, msgspec.Meta(ge=2, le=10)] = 3
    """How many models are fitted to give each training row a held-out score."""
    max_genuine: Annotated[int, msgspec.Meta(ge=100)] | None = None
    """More genuine rows than this are sampled down to it before anything is fitted."""


def recipe_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def load_recipe(name_or_path: str | Path) -> Recipe:
    """A built-in recipe or a user's, checked. A channel that it leaves out is the default's."""
    path = Path(name_or_path)
    if str(name_or_path) in recipe_names():
        path = BUILT_IN / f"{name_or_path}.toml"
    elif not path.is_file():
        raise UserError(not_among(str(name_or_path), "a file or a recipe", recipe_names()))
    default = tomllib.loads((BUILT_IN / "default.toml").read_text("utf-8"))
    inherited = {"name": path.stem, "static": default["static"], "sequence": default["sequence"]}
    try:
        written = tomllib.loads(path.read_text("utf-8"))
        recipe = msgspec.convert(inherited | written, Recipe)
        for channel in ("static", "sequence"):
            for number, step in enumerate(getattr(recipe, channel)):
                build(step, 0, f"{channel}[{number}]")
    except (OSError, ValueError, UserError) as error:
        raise UserError(f"Recipe {name_or_path}: {error}") from None
    return recipe
