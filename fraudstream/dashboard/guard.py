"""Who may talk to the dashboard."""

import hmac
import os
import secrets
import socket
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from aiohttp import web

from fraudstream.listening import is_loopback, is_own_host
from models.atomic import locked, replacing
from models.errors import UserError

TOKEN_FILE = "dashboard.token"
TOKEN_VARIABLE = "FRAUDSTREAM_DASHBOARD_TOKEN"
MIN_TOKEN_LENGTH = 16
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Guard:
    loopback: bool
    allowed_hosts: tuple[str, ...]
    token: str | None = field(repr=False)

    @classmethod
    def of(cls, listener: socket.socket, allowed_hosts: tuple[str, ...], home: Path) -> Self:
        """A name of its own means a proxy in front, which opens loopback to other machines too."""
        loopback, token = is_loopback(listener), os.environ.get(TOKEN_VARIABLE) or None
        if token is None and (allowed_hosts or not loopback):
            token = _home_token(home)
        if token is not None and not (len(token) >= MIN_TOKEN_LENGTH and token.isascii()):
            raise UserError(
                f"The dashboard's token, from {TOKEN_VARIABLE} or {home / TOKEN_FILE}, needs at "
                f"least {MIN_TOKEN_LENGTH} random ASCII characters."
            )
        return cls(loopback, allowed_hosts, token)

    def check(self, request: web.Request) -> None:
        """The page's own files hold no data, so they need no token."""
        headers, host = request.headers, request.headers.get("Host", "")
        if not is_own_host(host, loopback=self.loopback, allowed=self.allowed_hosts):
            raise web.HTTPForbidden(
                text="The dashboard does not answer to this host name. If it should, add the name "
                "to dashboard.allowed_hosts in settings.toml."
            )
        if not request.path.startswith("/api/"):
            return
        own_site = headers.get("Sec-Fetch-Site", "none") in ("same-origin", "none")
        if not own_site or headers.get("Origin", f"//{host}").partition("//")[2] != host:
            raise web.HTTPForbidden(text="Requests from other sites are refused.")
        if self.token:
            given = headers.get("Authorization", "").encode(errors="replace")
            if not hmac.compare_digest(given, f"Bearer {self.token}".encode()):
                raise web.HTTPUnauthorized(text="The token is missing or wrong.")
        # No form on another site can send JSON.
        if request.method == "POST" and request.content_type != "application/json":
            raise web.HTTPUnsupportedMediaType(text="Send application/json.")


def _home_token(home: Path) -> str:
    path = home / TOKEN_FILE
    with locked(home / "run" / "dashboard-token.lock"):
        if not path.exists():
            with replacing(path) as draft:
                draft.touch(0o600)
                draft.write_text(secrets.token_urlsafe(24) + "\n")
    return path.read_text().strip()
