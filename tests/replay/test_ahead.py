import itertools

import pytest

from replay.ahead import ahead


def test_results_keep_their_order_and_few_items_are_drawn_early():
    numbers = itertools.count()
    results = ahead(str, numbers, threads=2)
    assert list(itertools.islice(results, 50)) == list(map(str, range(50)))
    assert next(numbers) <= 53


def test_a_failure_comes_in_its_turn():
    results = ahead(int, ["1", "2", "x", "4"])
    assert (next(results), next(results)) == (1, 2)
    with pytest.raises(ValueError):
        next(results)
