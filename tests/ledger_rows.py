"""Made-up ledger rows."""

import numpy as np

from training.entries import Entries, Verdicts


def entries(
    ids, times, *, alert=False, features=None, score=0.0, model="v1", label=-1, merchant=""
):
    count = len(ids)

    def column(value, dtype):
        return np.broadcast_to(np.asarray(value, dtype), count).copy()

    return Entries(
        id=np.array([str(each) for each in ids], object),
        time=column(times, float),
        card=column("", object),
        merchant=column(merchant, object),
        amount=column(1, float),
        features=np.zeros((count, 1), np.float32)
        if features is None
        else features.astype(np.float32),
        score=column(score, float),
        alert=column(alert, bool),
        model=column(model, object),
        label=column(label, np.int8),
    )


def verdicts(*told):
    """From (id, fraud, time) triples."""
    ids, frauds, times = zip(*told, strict=True) if told else ((), (), ())
    return Verdicts(
        np.array(list(map(str, ids)), object), np.array(frauds, bool), np.array(times, float)
    )
