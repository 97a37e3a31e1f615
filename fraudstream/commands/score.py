"""`score`: score a file with the active model."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fraudstream.context import Context
from fraudstream.options import command
from fraudstream.startup import brisk
from models.errors import UserError

if TYPE_CHECKING:
    from models.version import Version

log = logging.getLogger(__name__)


@command()
@click.argument("file")
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The CSV file to write.",
)
@brisk("pandas", "scipy")
def score(context: Context, file: str, out: Path) -> None:
    """Score FILE with the active model: a decision for each row, in the file's order.

    It needs no labels and no broker.

    \b
    fraudstream score march.csv --out decisions.csv
    """
    from concurrent.futures import ThreadPoolExecutor

    import numpy as np

    from fraudstream.inputs import locate, tokens
    from fraudstream.terminal import print_json
    from models.trained_period import in_trained_period
    from replay.files import read

    manifest, path = context.store.champion(), locate(context, file)
    if out.exists() and out.samefile(path):
        raise UserError("--out is the input file, which would be lost. Name another.")
    schema = manifest.schema
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(_load, context, manifest.name)
        dataset, version = read(path, schema, tokens(context)), loading.result()

    from replay.decision_file import write_decisions
    from replay.file_scoring import score_dataset

    scores = score_dataset(version, context.ledger(schema), dataset, context.settings)
    batch, order = dataset.transactions, np.argsort(dataset.row)
    model = np.full(len(order), version.name, object)
    write_decisions(out, schema, batch.id[order], batch.time[order], scores[order], model)

    if fitted := int(in_trained_period(manifest, batch.time).sum()):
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


def _load(context: Context, name: str) -> "Version":
    """With its imports, which take as long as Arrow does to parse a large file."""
    from models.version import Version

    return Version.load(context.store, name)
