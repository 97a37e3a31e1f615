"""Decisions as a CSV file."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from models.arrays import Floats, Texts
from models.atomic import replacing
from models.model import Scores
from models.schema import Schema


def write_decisions(
    path: Path, schema: Schema, ids: Texts, time: Floats, scores: Scores, model: Texts
) -> None:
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
    with replacing(path) as temporary:
        options = pyarrow.csv.WriteOptions(quoting_header="none")
        pyarrow.csv.write_csv(pa.table(columns), temporary, options)
