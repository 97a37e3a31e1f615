"""Whether a challenger has earned the champion's place."""

from models.manifest import Evidence
from models.version import Version
from training.examples import Examples
from training.metrics import average_precision, paired_bootstrap
from training.versions import data_range

MIN_GAIN = 0.02
MIN_CONFIDENCE = 0.8


def judge(champion: Version, challenger: Version, later: Examples) -> Evidence:
    """Compare PR-AUC on rows later than any that either was fitted on."""
    fitted_s = max(champion.manifest.data.last_s, challenger.manifest.data.last_s)
    if later.time.min() <= fitted_s:
        raise ValueError("the gate was given rows that a model was fitted on")
    old, new = (version.model.score(later.features).fused for version in (champion, challenger))
    comparison = paired_bootstrap(later.fraud, new, old)
    return Evidence(
        champion=champion.name,
        data=data_range(later),
        champion_pr_auc=average_precision(later.fraud, old),
        challenger_pr_auc=average_precision(later.fraud, new),
        confidence=comparison.wins,
        passed=comparison.difference >= MIN_GAIN and comparison.wins >= MIN_CONFIDENCE,
    )


def summary(evidence: Evidence) -> str:
    return (
        f"PR-AUC {evidence.challenger_pr_auc:.3f} against {evidence.champion}'s "
        f"{evidence.champion_pr_auc:.3f} on {evidence.data.rows:,} later transactions with "
        f"{evidence.data.frauds} frauds; ahead in {evidence.confidence:.0%} of resamples"
    )
