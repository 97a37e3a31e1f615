"""From a FILE on the command line to its transactions."""

import itertools
import logging
from pathlib import Path

from fraudstream.context import Context
from models.durations import format_duration
from models.errors import UserError
from models.schema import Schema
from models.tokens import Tokens
from models.transactions import Dataset

log = logging.getLogger(__name__)
CREDITCARD_URL = "https://storage.googleapis.com/download.tensorflow.org/data/creditcard.csv"
CREDITCARD_SHA256 = "76274b691b16a6c49d3f159c883398e03ccd6d1ee12d9d8ee38f4b4b98551a89"
_TIMEOUTS_S = (3, 20)  # to connect, and between bytes
_BY_HAND = "Get creditcard.csv from kaggle.com/datasets/mlg-ulb/creditcardfraud, and give its path."


def locate(context: Context, file: str) -> Path:
    """The path of a FILE. The bare word `creditcard` is that data set, downloaded once."""
    if file != "creditcard":
        if not (path := Path(file).expanduser()).exists():
            raise UserError(f"{file} does not exist. Give a file's path, or the word creditcard.")
        return path
    import pooch

    path = context.cache / "creditcard.csv"
    if path.is_file() and pooch.file_hash(str(path)) == CREDITCARD_SHA256:
        return path
    if context.offline or context.settings.offline:
        raise UserError(f"creditcard is not downloaded yet, and this run is offline. {_BY_HAND}")
    log.info("Downloading creditcard.csv (151 MB, by Worldline and ULB) to %s.", path.parent)
    pooch.get_logger().setLevel(logging.WARNING)
    download = pooch.HTTPDownloader(timeout=_TIMEOUTS_S, chunk_size=1 << 20)
    try:
        pooch.retrieve(CREDITCARD_URL, CREDITCARD_SHA256, path.name, path.parent, None, download)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else type(error).__name__
        raise UserError(f"Could not download {CREDITCARD_URL} ({cause}). {_BY_HAND}") from None
    except ValueError:
        raise UserError(f"{CREDITCARD_URL} gave a file with the wrong hash. {_BY_HAND}") from None
    return path


def tokens(context: Context) -> Tokens:
    return Tokens.of_home(context.home)


def load_for_training(
    context: Context, file: str, schema_file: Path | None, known: Schema | None = None
) -> tuple[Schema, Dataset]:
    """A file's schema and rows. It logs the schema, or writes a draft where that is unclear.

    `known` is the schema of the home's earlier versions. It stands for a file that has its
    columns, however they are spelled, unless a schema file gives them other parts.
    """
    from replay.files import fits, read
    from replay.inference import SchemaUnclear, resolve_schema
    from replay.schema_file import respelled

    path = locate(context, file)
    if known and known.time and schema_file is None and fits(path, known):
        log.info("Using the schema of this home's models.")
        return known, read(path, known, tokens(context))
    try:
        schema = resolve_schema(path, schema_file)
    except SchemaUnclear as unclear:
        # The cache, since `demo` and `backtest` work in a home that is gone when they end.
        try:
            draft = _write_draft(context.cache / "drafts", path.name.split(".")[0], unclear.draft)
            advice = f"Edit this draft, and add: --schema {draft}"
        except OSError:
            advice = f"Save and edit this draft, and give it as --schema FILE:\n\n{unclear.draft}"
        raise UserError(f"{unclear}\n{advice}") from None
    if known and (spelled := respelled(known, schema)):
        return known, read(path, spelled, tokens(context))
    log.info("%s", _described(schema))
    return schema, read(path, schema, tokens(context))


def _write_draft(folder: Path, stem: str, text: str) -> Path:
    """An earlier draft may hold the user's edits by now, so none is ever written over."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = (folder / f"{stem}{f'-{n}' if n > 1 else ''}.toml" for n in itertools.count(1))
    path = next(p for p in paths if not p.exists() or p.read_bytes() == text.encode())
    path.write_bytes(text.encode())
    return path


def _described(schema: Schema) -> str:
    unit = f"in {schema.time_unit}" if schema.time_unit else f"dates, {schema.time_zone} by default"
    time = " and ".join(filter(None, (schema.time, schema.time_of_day)))
    spans = ", ".join(map(format_duration, schema.spans_s))
    parts = {
        "id": schema.id or "none: a hash of the row",
        "time": f"{time} ({unit})" if time else "none: the row's number",
        "amount": schema.amount,
        "label": schema.label,
        "card": f"{schema.card} (windows of {spans})" if schema.card else "none: one sequence",
        "merchant": schema.merchant,
        "numeric": ", ".join(name for name in schema.numeric if name != schema.amount),
        "categorical": ", ".join(schema.categorical),
    }
    return "Schema:" + "".join(f"\n  {part:<12} {text or 'none'}" for part, text in parts.items())
