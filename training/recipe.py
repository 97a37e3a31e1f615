"""A recipe: the steps of each channel, read from a short TOML file."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from models.errors import UserError
from training.search import Search
from training.settings import not_among, settle
from training.steps import Step, build

BUILT_IN = Path(__file__).with_name("recipes")
Steps = Annotated[tuple[Step, ...], msgspec.Meta(min_length=1)]


class Recipe(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    name: str
    about: str = ""
    static: Steps
    sequence: Steps
    search: Search | None = None
    fusion: Literal["blend", "either"] = "blend"
    folds: Annotated[int, msgspec.Meta(ge=2, le=10)] = 3
    """How many models are fitted to give each training row a held-out score."""
    max_genuine: Annotated[int, msgspec.Meta(ge=100)] | None = None
    """More genuine rows than this are sampled down to it before anything is fitted."""


class _Written(Recipe, frozen=True, kw_only=True):
    both: tuple[Step, ...] = ()
    """Steps that go ahead of each channel that the file spells out."""


def recipe_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def recipe_path(name_or_path: str | Path) -> Path:
    if str(name_or_path) in recipe_names():
        return BUILT_IN / f"{name_or_path}.toml"
    if not Path(name_or_path).is_file():
        raise UserError(not_among(str(name_or_path), "a file or a recipe", recipe_names()))
    return Path(name_or_path)


def load_recipe(name_or_path: str | Path) -> Recipe:
    """A built-in recipe or a user's, checked. A channel that it leaves out is the default's."""
    path = recipe_path(name_or_path)
    try:
        return _check({"name": path.stem} | tomllib.loads(path.read_text("utf-8")))
    except (OSError, UnicodeError, tomllib.TOMLDecodeError, UserError) as error:
        raise UserError(f"Recipe {name_or_path}: {error}") from None


def _check(table: dict[str, Any]) -> Recipe:
    from training.channel import check_channel

    if isinstance(table.get("search"), dict):
        settle(Search, table["search"], "search")
    default = tomllib.loads(recipe_path("default").read_text("utf-8"))
    channels = {name: default[name] for name in ("static", "sequence")}
    fields = msgspec.structs.asdict(settle(_Written, channels | table, ""))
    both = fields.pop("both")
    if both and not channels.keys() & table.keys():
        raise UserError("both: its steps go ahead of static or sequence, and neither is given.")
    for name in filter(table.__contains__, channels):
        places = [f"{key}[{n}]" for key in ("both", name) for n in range(len(table.get(key, ())))]
        fields[name] = (*both, *fields[name])
        check_channel(fields[name], places)
    recipe = Recipe(**fields)
    for key, values in recipe.search.space.items() if recipe.search else ():
        if key == "use":
            raise UserError("search.space.use: a search varies settings, not the step itself.")
        for value in values:
            build(recipe.static[-1] | {key: value}, 0, "search.space")
    return recipe
