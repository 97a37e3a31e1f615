from tests.faults.soak import failures

STEADY = {"monitor": [300, 400, 400, 410]}
SHORT = {"monitor": 410}


def test_the_soak_fails_on_growth_under_load_or_under_a_backlog_and_on_a_missed_swap():
    assert failures(STEADY, SHORT, {"monitor": [420, 451]}, 100, 100) == []
    (grown,) = failures(STEADY, SHORT, {"monitor": [452, 420]}, 100, 100)
    assert "under the long backlog" in grown
    (crept,) = failures({"monitor": [300, 400, 420, 441]}, SHORT, {"monitor": [441]}, 100, 100)
    assert "under steady load" in crept
    (missed,) = failures(STEADY, SHORT, {"monitor": [420]}, 99, 100)
    assert "99 of 100" in missed
