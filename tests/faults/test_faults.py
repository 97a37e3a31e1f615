"""The harness's short run. `python -m tests.faults` is the long one."""

from contextlib import ExitStack

import pytest

from tests.faults.demand import on_demand
from tests.faults.faults import FAULTS
from tests.faults.harness import Run, plan


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with ExitStack() as stack:
        yield Run(stack, tmp_path_factory.mktemp("faults"), 30_000, 1, brokers=1, partitions=2)


def test_every_transaction_gets_one_right_decision_through_faults(run):
    rounds = [
        ["kill_scorer_in_transaction", "kill_scorer_in_restore", "kill_monitor_in_write"],
        ["pause_scorer_in_transaction", "full_disk"],
        ["restart_broker", "corrupt_version"],
    ]
    figures = run.under(rounds)
    assert not any(figures["wrong"].values()), figures
    assert figures["transactions"] >= 30_000 and figures["faults"] == 7


@on_demand
@pytest.mark.parametrize(
    ("switched_off", "harm"),
    [
        ("transactions", "duplicated"),
        ("restore", "wrong_features"),
        ("decisions", "lost"),
        ("scores", "wrong_scores"),
    ],
)
def test_the_harness_fails_when_a_safeguard_is_switched_off(run, switched_off, harm):
    figures = run.under([["kill_scorer_in_transaction"]], f"no-{switched_off}", switched_off)
    assert figures["wrong"][harm] > 0


def test_a_seed_fixes_a_plan_that_holds_every_kind_of_fault():
    rounds = plan(7, 200, brokers=3)
    assert rounds == plan(7, 200, brokers=3) != plan(8, 200, brokers=3)
    names = [name for names in rounds for name in names]
    assert len(names) == 200 and set(names) == set(FAULTS)
