"""`label`: send verdicts, or correct them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from fraudstream.context import Context
from fraudstream.options import command
from models.errors import UserError

if TYPE_CHECKING:
    from streams.messages import Label


@command()
@click.argument("transaction", metavar="[ID]", required=False)
@click.argument("verdict", type=click.Choice(["fraud", "genuine"]), required=False)
@click.option(
    "--file", metavar="FILE", help="A file with the columns id and is_fraud, and optionally time."
)
@click.option(
    "--chargebacks",
    is_flag=True,
    help="Every row is a fraud, though the file's name and header do not say so.",
)
def label(
    context: Context,
    transaction: str | None,
    verdict: str | None,
    file: str | None,
    chargebacks: bool,
) -> None:
    """Say that a transaction was fraud or genuine. The latest verdict holds.

    \b
    fraudstream label 8812 fraud
    fraudstream label --file verdicts.csv
    fraudstream label --file chargebacks.csv
    """
    import msgspec

    from fraudstream.terminal import print_json
    from models.texts import plain_texts
    from streams.messages import Label, encode

    if bool(file) == bool(transaction) or bool(transaction) != bool(verdict):
        raise UserError("Give an id and `fraud` or `genuine`, or else --file FILE.")
    if file:
        labels = _read(context, file, chargebacks)
    else:
        try:
            (plain,) = plain_texts([transaction])
            labels = [msgspec.convert({"id": plain, "is_fraud": verdict == "fraud"}, Label)]
        except msgspec.ValidationError as error:
            raise UserError(f"That is not a transaction's id: {error}.") from None
    _refuse_card_numbers(context, labels)
    context.kafka().send(context.names.labels, map(encode, labels))
    frauds = sum(each.is_fraud for each in labels)
    if context.json:
        return print_json({"fraud": frauds, "genuine": len(labels) - frauds})
    return print(f"Sent {frauds:,} fraud and {len(labels) - frauds:,} genuine verdicts.")


def _read(context: Context, file: str, chargebacks: bool) -> list[Label]:
    from fraudstream.inputs import locate
    from replay.label_files import read_labels
    from streams.messages import Label

    schema = context.store.champion().schema
    ids, frauds, times = read_labels(locate(context, file), schema, chargebacks)
    known = [None] * len(ids) if times is None else schema.format_times(times)
    return list(map(Label, ids.tolist(), frauds.tolist(), known))


def _refuse_card_numbers(context: Context, labels: list[Label]) -> None:
    from models.tokens import is_issued_number
    from streams.long_ids import has_long_ids

    if any(is_issued_number(str(each.id)) for each in labels):
        champion = context.store.champion()
        if not has_long_ids(context.ledger(champion.schema), champion):
            raise UserError(
                "An id looks like a real card number, and unlike this home's ids. A verdict is "
                "on a transaction: give its id. Nothing was sent."
            )
