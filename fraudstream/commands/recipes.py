"""`fraudstream recipes`: what can be trained, and what a recipe may be made of."""

import json
import tomllib

import click

from fraudstream.context import Context
from fraudstream.options import command


@command()
@click.argument("name", required=False)
@click.option("--steps", is_flag=True, help="List the steps that a recipe may use.")
def recipes(context: Context, name: str | None, steps: bool) -> None:
    """List the recipes, or check one and print it.

    \b
    Start your own:  fraudstream recipes genetic > mine.toml
    Check it:        fraudstream recipes mine.toml
    """
    import msgspec

    from training.recipe import load_recipe, recipe_names, recipe_path
    from training.steps import STEPS, describe_step

    def text(recipe: str) -> str:
        return recipe_path(recipe).read_text("utf-8")

    if name and steps:
        raise click.UsageError("Give a recipe's name or --steps, not both.")
    if name:
        recipe = load_recipe(name)
        click.echo(msgspec.json.encode(recipe) if context.json else text(name).rstrip())
        return
    rows = (
        [describe_step(step) for step in STEPS]
        if steps
        else [{"name": n, "about": tomllib.loads(text(n))["about"]} for n in recipe_names()]
    )
    width = max(len(row["name"]) for row in rows)
    for row in rows:
        if context.json:
            click.echo(json.dumps(row))
            continue
        click.echo(f"{row['name']:{width}}  {row['about']}")
        if settings := row.get("settings"):
            shown = (k if v is None else f"{k} = {json.dumps(v)}" for k, v in settings.items())
            click.echo(f"{'':{width}}    {', '.join(shown)}")
