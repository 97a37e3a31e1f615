from tests.faults.soak import failures

STEADY = {"monitor": [300, 400, 400, 410]}


def test_the_soak_fails_on_growth_under_load_or_under_a_backlog_and_on_a_missed_swap():
    assert failures(STEADY, {"monitor": [420, 451]}, 100, 100) == []
    (grown,) = failures(STEADY, {"monitor": [452, 420]}, 100, 100)
    assert "under the backlog" in grown
    (crept,) = failures({"monitor": [300, 400, 420, 441]}, {"monitor": [441]}, 100, 100)
    assert "under steady load" in crept
    (missed,) = failures(STEADY, {"monitor": [420]}, 99, 100)
    assert "99 of 100" in missed
