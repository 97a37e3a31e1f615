"""The home's local broker: finding it, and running it when nobody else does.

Two locks in the broker's folder tell its state. Kafka's own process holds `kafka.lock` for as long
as it lives. The process that started it holds `address` from when it is ready until it is to stop.
"""

import contextlib
import fcntl
import logging
import socket
import time
from collections.abc import Iterator
from pathlib import Path

from fraudstream.kafka_node import HOST, START_TIMEOUT_S, KafkaNode
from fraudstream.kafka_runtime import KAFKA_VERSION, java_command
from models.atomic import locked
from models.errors import UserError

log = logging.getLogger(__name__)


def find(home: Path) -> str | None:
    """The address of the home's broker, if it runs."""
    if _read_if_locked(home / "broker" / "kafka.lock") is None:
        return None
    return _read_if_locked(home / "broker" / "address")


def _read_if_locked(path: Path) -> str | None:
    # The lock is tried on the very file that is read, which another may replace at any moment.
    with contextlib.suppress(FileNotFoundError), path.open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return file.read()
    return None


@contextlib.contextmanager
def local_broker(home: Path, cache: Path, port: int | None = None) -> Iterator[str]:
    """The address of the home's broker. One that is started here is stopped on the way out."""
    with contextlib.closing(LocalBroker(home, cache, port)) as broker:
        yield broker.ensure()


class LocalBroker:
    """Keeps a broker running on a home, its own or another process's."""

    def __init__(self, home: Path, cache: Path, port: int | None = None) -> None:
        self._home, self._cache, self._port = home, cache, port
        self._folder = home / "broker"
        self._owned = contextlib.ExitStack()
        self.node: KafkaNode | None = None

    def ensure(self) -> str:
        """The broker's address, after starting one if none runs. Cheap while one does."""
        if self.node and self.node.running:
            return self.node.address
        if self.node:
            log.warning("The local broker ended. Starting it again.")
            self.close()
        address = find(self._home) or self._start_or_join()
        if self._port and address != f"{HOST}:{self._port}":
            raise UserError(
                f"This home's broker already runs at {address}. "
                f"Use that address, or stop the broker to move it to port {self._port}."
            )
        return address

    def close(self) -> None:
        """Stop the broker if it was started here."""
        self.node = None
        self._owned.close()

    def _start_or_join(self) -> str:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A download may take minutes, which others must not spend waiting for the lock.
        java_command(self._cache.absolute())
        deadline = time.monotonic() + START_TIMEOUT_S
        while not (address := find(self._home)):
            with (self._folder / "kafka.lock").open("a") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    pass
                else:
                    return self._start(lock.fileno())
            if time.monotonic() > deadline:
                raise UserError(
                    f"Another process holds {self._folder / 'kafka.lock'}, but its broker does not "
                    "answer. Stop the `fraudstream up` or `fraudstream broker` of this home."
                )
            time.sleep(0.1)
        return address

    def _start(self, lock_fd: int) -> str:
        (self._folder / "address").unlink(missing_ok=True)
        node = KafkaNode(self._folder, self._cache, port=self._chosen_port())
        self._owned.callback(node.stop)
        node.start(pass_fds=[lock_fd])
        self.node = node
        (self._folder / "port").write_text(str(node.port))
        # Written and locked under another name, so that `find` never sees it half made.
        draft = self._folder / "address.new"
        draft.write_text(node.address)
        self._owned.enter_context(locked(draft))
        draft.replace(self._folder / "address")
        log.info("Apache Kafka %s runs at %s", KAFKA_VERSION, node.address)
        return node.address

    def _chosen_port(self) -> int | None:
        """The port asked for, or else the last one if it is free, so that clients find it again."""
        try:
            port = self._port or int((self._folder / "port").read_text())
            socket.create_server((HOST, port)).close()
        except (OSError, ValueError, OverflowError) as error:
            if self._port:
                raise UserError(
                    f"Port {self._port} is in use or not allowed. "
                    "Choose another with --port, or leave it out to get a free one."
                ) from error
            return None
        return port
