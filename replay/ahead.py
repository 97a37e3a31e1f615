"""Work that leaves Python's lock free, done on other cores while the caller uses the results."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def ahead(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int = 2
) -> Iterator[Result]:
    """`map`, a few items ahead. The items themselves are drawn on the caller's thread."""
    with ThreadPoolExecutor(threads) as pool:
        jobs = (pool.submit(work, item) for item in items)
        # The first item goes alone, since a caller may want no other.
        waiting = deque(islice(jobs, 1))
        while waiting:
            yield waiting.popleft().result()
            waiting.extend(islice(jobs, threads + 1 - len(waiting)))
