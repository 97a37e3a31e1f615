"""`fraudstream token`."""

import json
import os
import sys

import click

from fraudstream.context import Context
from fraudstream.options import command
from models.errors import UserError
from models.tokens import KEY_FILE, KEY_VARIABLE, Tokens, is_card_number


@command()
@click.argument("number", nargs=-1)
def token(context: Context, number: tuple[str, ...]) -> None:
    """Print the token that stands for a card number in alerts and the ledger.

    With no NUMBER it asks for one without showing it, which keeps it out of the shell's
    history, or reads one from each line of a pipe.
    """
    # A key made here would give tokens that match nothing, which looks like a card with no alerts.
    if not os.environ.get(KEY_VARIABLE) and not (context.home / KEY_FILE).exists():
        raise UserError(
            f"{context.home} has no token key yet. Give the --home that you train in, "
            f"or set {KEY_VARIABLE}."
        )
    if number:
        cards = [" ".join(number)]
    elif sys.stdin.isatty():
        cards = [click.prompt("Card number", hide_input=True, err=True)]
    else:
        cards = [line for line in sys.stdin if line.strip()]
    for place, card in enumerate(cards, 1):
        if not is_card_number(card):
            raise UserError(
                f"{f'Line {place}' if len(cards) > 1 else 'That'} is not a card number of 12 to "
                "19 digits. Other card ids have no token: search for them as they are."
            )
    tokens = Tokens.of_home(context.home)
    for card in cards:
        click.echo(json.dumps({"token": tokens(card)}) if context.json else tokens(card))
