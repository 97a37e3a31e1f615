import threading

import pytest

from tests.made_up import made_up, recipe_of
from training.fit import fit
from training.second_core import Jobs, second_core


def test_a_second_core_changes_no_bit_of_a_model():
    trees = {"use": "default-trees", "trees": 30, "extra_trees": 5}
    recipe = recipe_of(trees, sequence=[{"use": "default-network", "batches": 20}])
    examples = made_up(15_000)  # enough that hard rows are sampled, by a seeded pilot
    alone = fit(recipe, examples).model
    with second_core():
        shared = fit(recipe, examples).model
    assert (shared.spec, shared.files) == (alone.spec, alone.files)


def test_the_caller_takes_back_a_job_that_still_waits():
    threads, begun, freed = {}, threading.Event(), threading.Event()

    def first():
        threads["first"] = threading.get_ident()
        begun.set()
        assert freed.wait(30)

    def second():
        threads["second"] = threading.get_ident()
        freed.set()

    with second_core():
        jobs = Jobs(lambda _: None)
        jobs.run("first", first, anywhere=True)
        jobs.run("second", second, anywhere=True)
        assert begun.wait(30)
        jobs.finish()
    assert threads["first"] != threads["second"] == threading.get_ident()


def test_a_failure_on_the_second_core_reaches_the_caller():
    begun = threading.Event()
    with second_core(), pytest.raises(ZeroDivisionError):
        jobs = Jobs(lambda _: None)
        jobs.run("failing", lambda: begun.set() or 1 / 0, anywhere=True)
        assert begun.wait(30)
        jobs.finish()
