"""A service's /metrics and /health."""

import json
import socket
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import prometheus_client as prometheus

from fraudstream.listening import is_loopback, is_own_host
from fraudstream.roster import Presence

_HEALTHY = prometheus.Gauge("fraudstream_healthy", "1 while the service does its work.")


def answer_probes(listener: socket.socket, service: str, presence: Presence) -> None:
    """Serve from a thread of its own, which answers when the service itself is stuck."""
    loopback = is_loopback(listener)
    _HEALTHY.set_function(lambda: presence.state == "healthy")
    prometheus.disable_created_metrics()  # type: ignore[no-untyped-call]

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if loopback and not is_own_host(self.headers.get("Host", ""), loopback=True):
                self.send_error(HTTPStatus.FORBIDDEN)
            elif path == "/metrics":
                self._send(HTTPStatus.OK, "text/plain; version=0.0.4", prometheus.generate_latest())
            elif path == "/health":
                state = presence.state
                status = HTTPStatus.OK if state == "healthy" else HTTPStatus.SERVICE_UNAVAILABLE
                body = json.dumps({"service": service, "state": state}).encode()
                self._send(status, "application/json", body)
            else:
                self.send_error(HTTPStatus.NOT_FOUND)

        def _send(self, status: HTTPStatus, kind: str, body: bytes) -> None:
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """A line for every scrape would drown the service's own."""

    server = ThreadingHTTPServer(listener.getsockname()[:2], Handler, bind_and_activate=False)
    server.socket.close()
    server.socket = listener
    Thread(target=server.serve_forever, args=(3600,), daemon=True).start()
