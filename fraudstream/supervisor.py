"""Runs services as child processes, restarts those that end, and stops them all together."""

from __future__ import annotations

import contextlib
import logging
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

from fraudstream.tether import GRACE_S, Tethered

# -P keeps a models.py in the user's working folder from shadowing our package.
PROGRAM = (sys.executable, "-P", "-m", "fraudstream")
FIRST_WAIT_S = 0.5
LONGEST_WAIT_S = 30.0
STEADY_AFTER_S = 60.0

log = logging.getLogger(__name__)


@dataclass
class _Service:
    command: Sequence[str]
    child: Tethered | None = None
    start_time: float = float("-inf")
    """When the child started or, while there is none, when the next is due."""
    wait_s: float = FIRST_WAIT_S


class Supervisor:
    """Keeps a process running for each of `commands`, which maps a name to `program`'s arguments.

    `env` is the children's whole environment. `output` is an open file that takes their stdout and
    stderr. Both are this process's by default.
    """

    def __init__(
        self,
        commands: Mapping[str, Sequence[str]],
        env: Mapping[str, str] | None = None,
        output: IO[Any] | None = None,
        *,
        grace_s: float = GRACE_S,
        program: Sequence[str] = PROGRAM,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._services = {name: _Service((*program, *rest)) for name, rest in commands.items()}
        self._env, self._output, self._grace_s, self._clock = env, output, grace_s, clock

    def __enter__(self) -> Supervisor:
        try:
            self.poll()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        deadline = time.monotonic() + self._grace_s
        children = {name: each.child for name, each in self._services.items() if each.child}
        with contextlib.ExitStack() as leftovers:
            for child in children.values():
                leftovers.callback(child.reap)
                child.process.terminate()
            for name, child in children.items():
                if not child.wait(deadline - time.monotonic()):
                    log.warning("The %s did not stop within %g s. Killing it.", name, self._grace_s)

    @property
    def pids(self) -> dict[str, int]:
        """The services that ran at the last `poll`."""
        return {name: each.child.process.pid for name, each in self._services.items() if each.child}

    def poll(self) -> list[str]:
        """Start the services that are due, and name those that have ended since the last call."""
        now, ended = self._clock(), []
        for name, service in self._services.items():
            if service.child and (status := service.child.process.poll()) is not None:
                service.child.reap()
                if now - service.start_time >= STEADY_AFTER_S:
                    service.wait_s = FIRST_WAIT_S
                how = f"by signal {-status}" if status < 0 else f"with status {status}"
                log.warning("The %s ended %s. Restarting it in %g s.", name, how, service.wait_s)
                service.child, service.start_time = None, now + service.wait_s
                service.wait_s = min(2 * service.wait_s, LONGEST_WAIT_S)
                ended.append(name)
            if not service.child and now >= service.start_time:
                service.child = Tethered(
                    service.command, env=self._env, stdout=self._output, stderr=self._output
                )
                service.start_time = now
        return ended
