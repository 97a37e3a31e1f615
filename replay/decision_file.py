"""Decisions as a CSV file."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from models.arrays import Floats, Texts
from models.atomic import replacing
from models.model import Scores
from models.schema import Schema
from replay.ahead import ahead

PIECE_ROWS = 32_768


def write_decisions(
    path: Path, schema: Schema, ids: Texts, time: Floats, scores: Scores, model: Texts
) -> None:
    def lines(start: int) -> pa.Buffer:
        rows, text = slice(start, start + PIECE_ROWS), pa.BufferOutputStream()
        table = _table(schema, ids[rows], time[rows], scores[rows], model[rows])
        options = pyarrow.csv.WriteOptions(include_header=not start, quoting_header="none")
        pyarrow.csv.write_csv(table, text, options)
        return text.getvalue()

    with replacing(path) as temporary, temporary.open("wb") as file:
        file.writelines(ahead(lines, range(0, len(ids) or 1, PIECE_ROWS)))


def _table(schema: Schema, ids: Texts, time: Floats, scores: Scores, model: Texts) -> pa.Table:
    texts = pa.array(ids, pa.string())
    # A spreadsheet would run an id that starts like a formula. An apostrophe keeps it text.
    formula = pc.and_not(
        pc.match_substring_regex(texts, r"^[=+\-@\t\r]"), pc.match_substring_regex(texts, r"^-\d+$")
    )
    columns = {
        "id": pc.if_else(formula, pc.binary_join_element_wise("'", texts, ""), texts),
        "time": schema.format_times(time),
        "score": scores.fused,
        "static_score": scores.static,
        "sequence_score": scores.sequence,
        "alert": scores.alert,
        "model": pa.array(model, pa.string()),
    }
    return pa.table(columns)
