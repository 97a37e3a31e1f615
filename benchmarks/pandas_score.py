"""What a user would write in place of `fraudstream score`, for creditcard.csv.

python benchmarks/pandas_score.py creditcard.csv HOME/models/v1 decisions.csv

It runs the version's own trees and writes the same columns, with the same `static_score`. It
checks nothing, numbers the rows in place of hashing them, and runs no sequential channel.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost


def main(file: Path, version: Path, out: Path) -> None:
    spec = json.loads((version / "manifest.json").read_bytes())["spec"]
    rows = pd.read_csv(file)
    rows["hour"] = rows["Time"] % 86_400 / 3600
    matrix = rows.drop(columns=["Time", "Class"]).to_numpy(np.float32)
    logits = np.zeros(len(rows))
    for weight, member in zip(spec["static"]["weights"], spec["static"]["members"], strict=True):
        booster = xgboost.Booster(model_file=version / member["file"])
        logits += weight * booster.inplace_predict(matrix, predict_type="margin")
    line = spec["fusion"]["static"]
    score = 1 / (1 + np.exp(-(line["slope"] * logits + line["bias"])))
    scores = dict.fromkeys(("score", "static_score", "sequence_score"), score)
    alert = score >= spec["threshold"]
    columns = {"id": rows.index, "time": rows["Time"], **scores, "alert": alert, "model": "v1"}
    pd.DataFrame(columns).to_csv(out, index=False)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
