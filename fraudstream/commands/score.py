"""`score`: score a file with the active model."""

import logging
from pathlib import Path

import click

from fraudstream.context import Context
from fraudstream.options import command
from models.errors import UserError

log = logging.getLogger(__name__)


@command()
@click.argument("file")
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The CSV file to write.",
)
def score(context: Context, file: str, out: Path) -> None:
    """Score FILE with the active model: a decision for each row, in the file's order.

    It needs no labels and no broker.

    \b
    fraudstream score march.csv --out decisions.csv
    """
    import numpy as np

    from fraudstream.inputs import locate, tokens
    from fraudstream.terminal import print_json
    from models.version import Version
    from replay.decision_file import write_decisions
    from replay.file_scoring import score_dataset
    from replay.files import read

    manifest, path = context.store.champion(), locate(context, file)
    if out.exists() and out.samefile(path):
        raise UserError("--out is the input file, which would be lost. Name another.")
    schema, version = manifest.schema, Version.load(context.store, manifest.name)
    dataset = read(path, schema, tokens(context))
    scores = score_dataset(version, context.ledger(schema), dataset, context.settings)
    batch, order = dataset.transactions, np.argsort(dataset.row)
    model = np.full(len(order), version.name, object)
    write_decisions(out, schema, batch.id[order], batch.time[order], scores[order], model)

    fitted = int(
        ((batch.time >= manifest.data.first_s) & (batch.time <= manifest.data.last_s)).sum()
    )
    if fitted and schema.time:
        log.warning(
            "%s rows lie in the period that %s was trained on. Judge it by later ones.",
            f"{fitted:,}",
            version.name,
        )
    alerts = int(scores.alert.sum())
    if context.json:
        return print_json(
            {"out": str(out), "rows": len(order), "alerts": alerts, "model": version.name}
        )
    return print(
        f"Scored {len(order):,} transactions with {version.name} into {out}: {alerts:,} alerts."
    )
