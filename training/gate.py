"""Whether a challenger has earned the champion's place."""

import numpy as np

from models.arrays import Flags
from models.manifest import Evidence
from models.version import Version
from training.examples import Examples
from training.metrics import alert_quality, average_precision, paired_bootstrap, resample
from training.versions import data_range

MIN_GAIN, MIN_CONFIDENCE = 0.02, 0.8
MIN_F1_GAIN, MIN_F1_CONFIDENCE = 0.05, 0.9


def judge(champion: Version, challenger: Version, later: Examples) -> Evidence:
    """Compare the two on rows later than any that either was fitted on.

    A challenger passes by ranking better, or by alerting better while it ranks no worse: a shift
    can leave the champion's order right and its threshold wrong.
    """
    fitted_s = max(champion.manifest.data.last_s, challenger.manifest.data.last_s)
    if later.time.min() <= fitted_s:
        raise ValueError("the gate was given rows that a model was fitted on")
    old, new = (version.model.score(later.features) for version in (champion, challenger))
    ranking = paired_bootstrap(later.fraud, new.fused, old.fused)
    old_f1, new_f1 = (alert_quality(later.fraud, s.alert, later.amount).f1 for s in (old, new))
    f1_wins = _f1_wins(later, new.alert, old.alert)
    ranks_better = ranking.difference >= MIN_GAIN and ranking.wins >= MIN_CONFIDENCE
    alerts_better = new_f1 - old_f1 >= MIN_F1_GAIN and f1_wins >= MIN_F1_CONFIDENCE
    return Evidence(
        champion=champion.name,
        data=data_range(later),
        champion_pr_auc=average_precision(later.fraud, old.fused),
        challenger_pr_auc=average_precision(later.fraud, new.fused),
        confidence=ranking.wins,
        champion_f1=old_f1,
        challenger_f1=new_f1,
        f1_confidence=f1_wins,
        passed=ranks_better or (alerts_better and ranking.difference > -MIN_GAIN / 2),
    )


def summary(evidence: Evidence) -> str:
    return (
        f"PR-AUC {evidence.challenger_pr_auc:.3f} against {evidence.champion}'s "
        f"{evidence.champion_pr_auc:.3f}, and F1 {evidence.challenger_f1:.2f} against "
        f"{evidence.champion_f1:.2f}, on {evidence.data.rows:,} later transactions with "
        f"{evidence.data.frauds} frauds"
    )


def _f1_wins(later: Examples, new: Flags, old: Flags) -> float:
    rows, draws = resample(later.fraud, [new.astype(np.int64), old.astype(np.int64)], seed=0)
    fraud, amount, alerts = later.fraud[rows], later.amount[rows], (new[rows], old[rows])
    f1 = np.array([[alert_quality(fraud, a, amount, n).f1 for a in alerts] for n in draws])
    return float(np.mean(f1[:, 0] > f1[:, 1]))
