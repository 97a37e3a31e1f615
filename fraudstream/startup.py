"""Less time in imports, which can outweigh a short command's work."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_YOUNG_OBJECTS = 100_000
_SWITCH_S = 0.0002


class _Hider:
    """Makes packages look as if they were not installed, unless they are imported already."""

    def __init__(self, names: tuple[str, ...]) -> None:
        self._names = names

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in self._names:
            raise ModuleNotFoundError(f"{name} is hidden from this command", name=name)


@contextmanager
def without(*unused: str) -> Iterator[None]:
    """For packages that a library imports only because they are installed.

    Arrow imports pandas, and numba SciPy.
    """
    sys.meta_path.insert(0, hider := _Hider(unused))
    try:
        yield
    finally:
        sys.meta_path.remove(hider)


@contextmanager
def brisk(*unused: str) -> Iterator[None]:
    """For a command that ends by itself. As a decorator, it covers the command's imports too."""
    thresholds, switch_s = gc.get_threshold(), sys.getswitchinterval()
    # Imports make many objects and no garbage.
    gc.set_threshold(_YOUNG_OBJECTS)
    # A thread that returns from Arrow or NumPy waits this long for one that runs Python.
    sys.setswitchinterval(_SWITCH_S)
    try:
        with without(*unused):
            yield
    finally:
        sys.setswitchinterval(switch_s)
        gc.set_threshold(*thresholds)
