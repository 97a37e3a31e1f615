"""What a fitted model costs to serve, against the libraries that define its files.

    python benchmarks/inference.py FILE [--recipe R]...

It fits on the first half of FILE and times batches of the second, in CPU time on one thread.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import click
import numpy as np
import xgboost

from fraudstream.context import Context
from fraudstream.inputs import load_for_training
from fraudstream.options import schema_option
from models.encoding import Encoder
from models.features import Features
from models.model import Model, compact
from models.network import Network
from training.examples import prepare
from training.fit import fit
from training.recipe import load_recipe

SIZES, BATCHES, ROUNDS = (1, 20, 2000), 20, 5


def median_us(work: Callable[[Features], object], batches: list[Features]) -> float:
    rounds = []
    for _ in range(ROUNDS):
        began = time.process_time()
        for batch in batches:
            work(batch)
        rounds.append(time.process_time() - began)
    return float(np.median(rounds)) / len(batches) * 1e6


def contenders(model: Model) -> dict[str, Callable[[Features], object]]:
    """Each channel from encoded features, by our kernels and by the libraries."""
    files = model.files
    boosters = [
        xgboost.Booster({"nthread": 1}, model_file=bytearray(content))
        for name, content in files.items()
        if name.endswith(".ubj")
    ]
    (graph,) = (name for name in files if name.endswith(".onnx"))
    return {
        "trees": model.spec.static.load(files).logits,
        "trees, XGBoost": lambda batch: [one.inplace_predict(batch.matrix) for one in boosters],
        "network": model.spec.sequence.load(files).logits,
        "network, ONNX Runtime": Network(graph).load(files).logits,
    }


@click.command(help=__doc__)
@click.argument("file")
@click.option("--recipe", "recipes", multiple=True, default=["default", "reference"])
@schema_option
def main(file: str, recipes: list[str], schema_file: Path | None) -> None:
    with tempfile.TemporaryDirectory() as home:
        schema, dataset = load_for_training(Context(Path(home)), file, schema_file)
    examples, half = prepare(schema, dataset, schema.default_label_delay_s), len(dataset) // 2
    later = examples.features[half:]
    starts = np.linspace(0, len(later) - max(SIZES), BATCHES, dtype=int).clip(0)
    raw = [[compact(later[start : start + size]) for start in starts] for size in SIZES]
    print(f"{'µs for a batch of':34}", *(f"{size:>8}" for size in SIZES))
    for recipe in map(load_recipe, recipes):
        model = fit(recipe, examples[:half]).model
        encoded = [list(map(Encoder(model.spec.encoding), batches)) for batches in raw]
        rows = [(name, work, encoded) for name, work in contenders(model).items()]
        rows.append(("whole score", model.score, raw))
        rows.append(("a row's reasons", lambda b, m=model: m.explain(b, slice(1)), raw[:1]))
        for name, work, inputs in rows:
            times = (f"{median_us(work, batches):8.0f}" for batches in inputs)
            print(f"{recipe.name + ': ' + name:34}", *times, flush=True)


if __name__ == "__main__":
    main()
