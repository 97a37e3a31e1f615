"""`reset` and `recover`."""

import logging
import sys

import click

from fraudstream.context import Context
from fraudstream.options import command
from models.errors import UserError

log = logging.getLogger(__name__)
_yes = click.option("-y", "--yes", is_flag=True, help="Do not ask.")


@command()
@_yes
def reset(context: Context, yes: bool) -> None:
    """Empty this prefix's topics and the stream's part of the ledger, so a replay can start over.

    Models and training history stay. Running services pause, and start afresh by themselves.
    """
    from fraudstream.terminal import print_json
    from streams import maintenance

    kafka, prefix = context.kafka(), context.names.prefix
    _confirm(f"Delete all in the {prefix}.* topics at {kafka.address}, and their ledger rows?", yes)
    maintenance.reset(kafka, context.home)
    print_json({"reset": prefix}) if context.json else print(f"The {prefix}.* topics are empty.")
    if context.store.active() and (champion := context.store.champion()).evidence:
        log.warning(
            "The active version, %s, learnt from the stream, so its scores on a second replay "
            "will flatter it. `fraudstream models rollback` returns to the one before.",
            champion.name,
        )


@command()
@_yes
@click.option(
    "--made-anew/--cut-back",
    default=None,
    help="Why the input topic ends before what was scored: it is new, or it lost its last records.",
)
def recover(context: Context, yes: bool, made_anew: bool | None) -> None:
    """Get scorers going after Kafka deleted their input or state, or partitions were added.

    They go on from their offsets, or from the oldest that Kafka has, with windows from the ledger.
    """
    from fraudstream.terminal import print_json
    from streams import maintenance

    kafka = context.kafka()
    _confirm("Rebuild the scorers' windows from the ledger, and skip input that is gone?", yes)
    lost = maintenance.recover(kafka, context.home, made_anew=made_anew)
    if context.json:
        return print_json({"skipped_offsets": lost})
    return print(
        f"The scorers can go on. {sum(lost.values()):,} offsets were gone and are skipped."
    )


def _confirm(question: str, yes: bool) -> None:
    if not yes:
        print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise UserError("Nothing was changed. Answer y, or pass --yes.")
