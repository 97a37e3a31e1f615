"""`rules`: check the home's rules, and snooze a card."""

import click

from fraudstream.context import Context
from fraudstream.options import command, program
from models.durations import parse_duration
from models.errors import UserError


@program.group("rules")
def group() -> None:
    """Check the rules in the home's rules.toml, and snooze cards.

    \b
    fraudstream rules list
    fraudstream rules snooze c001234 --for 2d
    """


@command("list", group)
def list_rules(context: Context) -> None:
    """Check rules.toml, and list its rules."""
    from fraudstream.terminal import print_json, print_table
    from models.rules import RULES_FILE, read_rules

    schema = context.store.champion().schema
    rules = read_rules(context.home, schema)[0]
    rows = [("always", rule.name, rule.when) for rule in rules.file.always]
    rows += [("never", rule.name, rule.when) for rule in rules.file.never]
    for card, until_s in rules.snoozed_until_s.items():
        rows.append(("snooze", card, f"until {schema.format_time(until_s)}"))
    if context.json:
        for row in rows:
            print_json(dict(zip(("kind", "name", "when"), row, strict=True)))
    elif rows:
        print_table(
            ("KIND", "NAME", "WHEN"), [(*row[:2], " ".join(row[2].split())) for row in rows]
        )
    else:
        click.echo(f"There are no rules. Write some in {context.home / RULES_FILE}.", err=True)


@command(group=group)
def fields(context: Context) -> None:
    """List what a condition can name."""
    from fraudstream.terminal import plain, print_json
    from models.conditions import columns_of

    names = list(columns_of(context.store.champion().schema))
    print_json(names) if context.json else print(*map(plain, names), sep="\n")


@command(group=group)
@click.argument("card")
@click.option("--until", metavar="T", help="The event time at which alerts come back.")
@click.option("--for", "duration", metavar="DURATION", help="The same, from the stream's time.")
def snooze(context: Context, card: str, until: str | None, duration: str | None) -> None:
    """Hold back the model's alerts on CARD for a time. `--for 0` ends a snooze.

    \b
    fraudstream rules snooze c001234 --for 2d
    fraudstream rules snooze c001234 --until 2026-03-01
    """
    from fraudstream.inputs import tokens
    from fraudstream.overview import overview
    from fraudstream.terminal import plain, print_json
    from models import rules

    schema = context.store.champion().schema
    if (until is None) == (duration is None):
        raise UserError("Give either --until T or --for DURATION.")
    if until is not None:
        until_s = schema.parse_time(until)
    elif (clock_s := overview(context.home, context.names.prefix).clock_s) is None:
        raise UserError("The stream has no time yet, since nothing was scored. Give --until T.")
    else:
        until_s = clock_s + parse_duration(duration or "")
    card, end = tokens(context)(card), schema.format_time(until_s)
    rules.snooze(context.home, schema, card, until_s)
    if context.json:
        return print_json({"card": card, "until": end})
    return print(f"Card {plain(card)} is snoozed until {plain(end)}.")
