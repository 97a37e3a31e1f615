"""Runs the program as a user's terminal does, and follows the processes that it starts."""

import contextlib
import subprocess
import time

import psutil

from fraudstream.supervisor import PROGRAM


def eventually(condition, timeout_s=90):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{condition} did not hold within {timeout_s} s"
        time.sleep(0.05)
    return value


@contextlib.contextmanager
def running(*arguments, program=PROGRAM, **options):
    """The program as the leader of a process group, which is what Ctrl-C signals."""
    command = [*program, *map(str, arguments)]
    options = {"stdout": subprocess.PIPE, "text": True, **options}
    with subprocess.Popen(command, process_group=0, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def descendants(process, word=None):
    """The live descendants of `process`, or those with `word` among their arguments."""
    found = []
    for child in psutil.Process(process.pid).children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            if alive([child]) and (word is None or word in child.cmdline()):
                found.append(child)
    return found


def alive(processes):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found
