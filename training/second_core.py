"""A second core for fitting, which a command may take and a service leaves to the scorer."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

_pool: ContextVar[ThreadPoolExecutor | None] = ContextVar("second core", default=None)


@contextmanager
def second_core() -> Iterator[None]:
    """Within this, `Jobs` may use another thread. No result depends on it."""
    pool = ThreadPoolExecutor(1)
    token = _pool.set(pool)
    try:
        yield
    finally:
        _pool.reset(token)
        pool.shutdown(cancel_futures=True)


class Jobs:
    """`report` is told a job's title when the caller's own thread turns to it."""

    def __init__(self, report: Callable[[str], None]) -> None:
        self._report = report
        self._given: list[tuple[str, Callable[[], None], Future[None]]] = []

    def run(self, title: str, job: Callable[[], None], *, anywhere: bool) -> None:
        """At once, or by the time that `finish` returns if the job may run `anywhere`."""
        if anywhere and (pool := _pool.get()):
            self._given.append((title, job, pool.submit(job)))
        else:
            self._report(title)
            job()

    def finish(self) -> None:
        """Take back the jobs that have not begun, from the last, and wait for the others."""
        for title, job, future in reversed(self._given):
            if future.cancel():
                self._report(title)
                job()
            else:
                future.result()
