import numpy as np
import pytest

from tests.ledger_rows import entries, verdicts
from training.label_join import LabelJoin
from training.policy import Policy

HOUR = 3600


def join(delay_s=10 * HOUR, history=None, **policy):
    return LabelJoin(history or entries([], []), delay_s, Policy(**policy))


def test_a_transaction_with_no_verdict_is_genuine_once_mature_until_a_chargeback():
    labels, row = join(), entries(["a"], [0])
    labels.add(row)
    labels.advance(10 * HOUR)
    assert labels.labels(row).tolist() == [-1]
    labels.advance(10 * HOUR + 1)
    assert labels.labels(row).tolist() == [0]
    labels.hear(verdicts(("a", True, 20 * HOUR)))
    assert not len(labels.advance(20 * HOUR))
    (outcome,) = labels.advance(21 * HOUR)
    assert (outcome["previous"], outcome["fraud"], outcome["first"]) == (0, True, False)


def test_a_verdict_waits_for_its_transaction():
    labels = join()
    labels.hear(verdicts(("a", True, 5)))
    assert not len(labels.advance(100))
    labels.add(entries(["a"], [200]))
    assert labels.advance(300)[["known", "fraud"]].tolist() == [(200, True)]


def test_an_id_counts_once():
    labels = join()
    assert labels.add(entries(["a", "b", "a"], [0, 1, 2])).tolist() == [True, True, False]
    assert labels.add(entries(["b", "c"], [1, 3])).tolist() == [False, True]
    assert len(labels.advance(1e6)) == 3


def test_a_chargeback_corrects_training_history():
    history = entries(["old"], [0], model="", label=0)
    labels = join(history=history)
    labels.hear(verdicts(("old", True, 50)))
    labels.advance(100)
    assert labels.labels(history).tolist() == [1]


def test_maturity_grows_to_the_delay_that_frauds_really_have():
    labels = join(delay_s=0)
    labels.add(entries(range(20), np.arange(20.0)))
    labels.hear(verdicts(*((i, True, i + 5 * HOUR) for i in range(20))))
    labels.add(fresh := entries(["fresh"], [7 * HOUR]))
    labels.advance(8 * HOUR)
    assert labels.maturity_s == 5 * HOUR
    assert labels.labels(fresh).tolist() == [-1]


@pytest.mark.parametrize("seed", range(5))
def test_the_verdict_known_last_holds_whatever_the_order_and_the_batches(seed):
    random = np.random.default_rng(seed)
    rows = entries(range(300), np.sort(random.integers(0, 50, 300)) * 1000.0)
    ids = random.integers(0, 300, 400)
    known = rows.time[ids] + random.permutation(400) * 50.0 - 2000
    told = list(zip(ids.tolist(), (random.random(400) < 0.5).tolist(), known.tolist(), strict=True))
    latest = {i: fraud for i, fraud, _ in sorted(told, key=lambda verdict: verdict[2])}

    def outcomes(cuts):
        labels, found = join(delay_s=HOUR), []
        labels.hear(verdicts(*told))
        for start, end in zip([0, *cuts], [*cuts, 300], strict=True):
            labels.add(rows[start:end])
            found += labels.advance(rows.time[end] if end < 300 else 1e7).tolist()
        assert labels.labels(rows).tolist() == [int(latest.get(i, False)) for i in range(300)]
        return found

    assert outcomes([]) == outcomes(sorted(set(random.integers(1, 300, 40).tolist())))
