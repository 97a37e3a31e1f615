"""A child process that cannot outlive this one, and that a terminal's signals do not reach."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Sequence
from typing import Any

GRACE_S = 15

# The watcher leads the child's process group and reads a pipe from us. The pipe closes however we
# end, kill -9 included. It signals its own group, so a reused process id cannot misdirect it.
_WATCHER = """
trap '' TERM HUP INT
read child; read _
kill -TERM 0; kill -CONT 0
left=$1
while [ "$left" -gt 0 ] && kill -0 "$child"; do sleep 1; left=$((left - 1)); done
kill -KILL 0
"""


class Tethered:
    """Runs `command` in a process group of its own. `options` go to `subprocess.Popen`."""

    def __init__(self, command: Sequence[str], **options: Any) -> None:
        self._watcher = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHER, "fraudstream-watcher", str(GRACE_S)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            process_group=0,
        )
        assert self._watcher.stdin
        try:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, process_group=self._watcher.pid, **options
            )
        except BaseException:
            self._end_group()
            raise
        self._watcher.stdin.write(b"%d\n" % self.process.pid)

    def wait(self, timeout_s: float) -> bool:
        """Whether the child ended within `timeout_s`."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(timeout_s)
        return self.process.returncode is not None

    def stop(self) -> None:
        """Ask the child to end, and kill it if it has not in time."""
        try:
            self.process.terminate()
            self.wait(GRACE_S)
        finally:
            self.reap()

    def reap(self) -> None:
        """Kill whatever is left of the child and of its own children."""
        self._end_group()
        self.process.kill()
        self.process.wait()

    def _end_group(self) -> None:
        # Until the watcher is waited for, its id can name no other group.
        if self._watcher.returncode is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._watcher.pid, signal.SIGKILL)
            self._watcher.communicate()
