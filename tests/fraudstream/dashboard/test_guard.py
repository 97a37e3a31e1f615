import socket

import pytest
from aiohttp import web
from aiohttp.test_utils import make_mocked_request

from fraudstream.dashboard.guard import TOKEN_FILE, TOKEN_VARIABLE, Guard
from fraudstream.listening import address, listen
from models.errors import UserError

JSON = {"Content-Type": "application/json"}


def answer(guard, headers, method="GET", path="/api/state"):
    try:
        guard.check(make_mocked_request(method, path, {"Host": "localhost:8470"} | headers))
    except web.HTTPException as refusal:
        return refusal.status
    return 200


@pytest.mark.parametrize(
    ("headers", "method", "status"),
    [
        ({}, "GET", 200),
        ({"Host": "[::1]:1"}, "GET", 200),
        ({"Origin": "http://localhost:8470"} | JSON, "POST", 200),
        ({"Host": "site.example:8470"}, "GET", 403),
        ({"Host": "127.0.0.1.site.example"}, "GET", 403),
        ({"Host": "["}, "GET", 403),
        ({"Sec-Fetch-Site": "same-site"}, "GET", 403),
        ({"Origin": "http://localhost:3000"} | JSON, "POST", 403),
        ({"Origin": "null"} | JSON, "POST", 403),
        ({"Content-Type": "text/plain"}, "POST", 415),
    ],
)
def test_foreign_hosts_and_other_sites_are_refused(headers, method, status):
    assert answer(Guard(True, (), None), headers, method) == status


def test_off_loopback_or_behind_a_proxy_it_demands_a_private_token(tmp_path, monkeypatch):
    # A socket that is not bound has the wildcard address, and listens nowhere.
    with socket.socket() as anywhere, listen("127.0.0.1", 0, 0, "page") as loopback:
        assert Guard.of(loopback, (), tmp_path).token is None
        guards = Guard.of(anywhere, (), tmp_path), Guard.of(loopback, ("Desk.example",), tmp_path)
        monkeypatch.setenv(TOKEN_VARIABLE, "short")
        with pytest.raises(UserError, match="at least 16"):
            Guard.of(anywhere, (), tmp_path)
    path = tmp_path / TOKEN_FILE
    assert path.stat().st_mode & 0o777 == 0o600
    right = {"Authorization": f"Bearer {path.read_text().strip()}"}
    for guard in guards:
        tries = {}, {"Authorization": "Bearer é"}, right, right | {"Host": "site.example"}
        assert [answer(guard, headers) for headers in tries] == [401, 401, 200, 403]
    assert answer(guards[1], right | {"Host": "desk.example"}) == 200


def test_a_taken_port_is_passed_over_unless_it_was_asked_for():
    with listen("127.0.0.1", 0, 0, "page") as first:
        taken = first.getsockname()[1]
        with listen("127.0.0.1", None, taken, "page") as second:
            assert address(second) != address(first)
        with pytest.raises(UserError, match=f"port {taken}: Address already in use"):
            listen("127.0.0.1", taken, 0, "page")
