"""The sockets that services listen on, and the host names that they answer to."""

import errno
import ipaddress
import socket
from collections.abc import Collection
from urllib.parse import urlsplit

from models.errors import UserError

SPARE_PORTS = 20


def listen(host: str, port: int | None, usual: int, what: str) -> socket.socket:
    """On `port`. With none asked for, on the usual one or the next that is free."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for candidate in [*range(usual, usual + SPARE_PORTS), 0] if port is None else [port]:
        try:
            return socket.create_server((host, candidate), family=family)
        except OSError as error:
            problem = error
            if error.errno != errno.EADDRINUSE:
                break
    raise UserError(
        f"The {what} cannot listen on {host}, port {candidate}: "
        f"{str(problem.strerror).partition(' (')[0]}. Choose another address or port."
    )


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def address(listener: socket.socket) -> str:
    """Where this machine reaches it."""
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = "::1" if ":" in host else "127.0.0.1"
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def is_own_host(header: str, *, loopback: bool, allowed: Collection[str] = ()) -> bool:
    """Any other name may be a foreign site's, pointed at this machine to read its answers."""
    try:
        name = urlsplit(f"//{header}").hostname or ""
        if name == "localhost" or name in map(str.lower, allowed):
            return True
        return ipaddress.ip_address(name).is_loopback or not loopback
    except ValueError:
        return False
