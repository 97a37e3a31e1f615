"""From examples to a model version that is ready to store."""

from collections.abc import Callable

import msgspec

from models.baseline import Baseline
from models.journal import wall_time
from models.manifest import DataRange, Manifest, Quality
from models.store import checksums
from models.version import Version
from training.examples import Examples
from training.fit import fit
from training.metrics import alert_quality, average_precision
from training.recipe import Recipe
from training.thresholds import ThresholdRule

BASELINE_ROWS = 200_000


def data_range(examples: Examples) -> DataRange:
    first, last = float(examples.time.min()), float(examples.time.max())
    return DataRange(first, last, len(examples), int(examples.fraud.sum()))


def build_version(
    recipe: Recipe,
    examples: Examples,
    *,
    seed: int,
    label_delay_s: float,
    rule: ThresholdRule,
    progress: Callable[[str], None] | None = None,
) -> Version:
    fitted = fit(recipe, examples, seed=seed, rule=rule, progress=progress)
    model, held = fitted.model, fitted.held_out
    fraud = held.examples.fraud
    alerts = alert_quality(fraud, held.scores.alert, held.examples.amount, held.weight)
    pr_auc = average_precision(fraud, held.scores.fused, held.weight)
    # Evenly spaced rows keep the daily cycle, and cost the same however many there are.
    stride = -(-len(examples) // BASELINE_ROWS)
    manifest = Manifest(
        created=wall_time(),
        schema=examples.schema,
        label_delay_s=label_delay_s,
        recipe=msgspec.to_builtins(recipe),
        seed=seed,
        data=data_range(examples),
        metrics=Quality(pr_auc, alerts.precision, alerts.recall, alerts.false_alarms_per_10k / 1e4),
        threshold=model.spec.threshold,
        score_baseline=Baseline.of(model.score(examples.features[::stride]).fused),
        spec=msgspec.to_builtins(model.spec),
        checksums=checksums(model.files),
    )
    return Version(manifest, model)
