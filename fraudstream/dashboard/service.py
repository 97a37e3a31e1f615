"""The dashboard's web server."""

import asyncio
import logging
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, get_type_hints

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from confluent_kafka import KafkaException

from fraudstream.dashboard.desk import Desk
from fraudstream.dashboard.guard import HEADERS, TOKEN_FILE, TOKEN_VARIABLE, Guard
from fraudstream.dashboard.watchers import Watchers
from fraudstream.listening import address
from models.errors import UserError
from streams.service import Service

log = logging.getLogger(__name__)
STATIC = Path(__file__).parent / "static"
MAX_REQUEST_BYTES = 16_384


def application(desk: Desk, guard: Guard) -> web.Application:
    @web.middleware
    async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
        guard.check(request)
        return await handler(request)

    async def harden(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    async def page(_: web.Request) -> web.StreamResponse:
        return web.FileResponse(STATIC / "index.html")

    # Changes take turns, so two clicks make one rollback. One that waits on Kafka stalls no read.
    reading, changing = ThreadPoolExecutor(4), ThreadPoolExecutor(1)
    reads: tuple[Callable[[Any], Any], ...] = desk.state, desk.alerts, desk.card
    changes: tuple[Callable[[Any], Any], ...] = desk.label, desk.snooze, desk.retrain, desk.swap
    app = web.Application(middlewares=[guarded], client_max_size=MAX_REQUEST_BYTES)
    app.on_response_prepare.append(harden)
    app.add_routes([web.get("/", page), web.static("/static", STATIC)])
    app.add_routes(web.get(f"/api/{each.__name__}", _handler(each, reading)) for each in reads)
    app.add_routes(web.post(f"/api/{each.__name__}", _handler(each, changing)) for each in changes)
    return app


def _handler(action: Callable[[Any], Any], threads: ThreadPoolExecutor) -> Handler:
    kind, _ = get_type_hints(action).values()

    async def handle(request: web.Request) -> web.Response:
        try:
            if request.method == "POST":
                argument = msgspec.json.decode(await request.read(), type=kind)
            else:
                argument = msgspec.convert(dict(request.query), kind, strict=False)
        except (ValueError, RecursionError) as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        try:
            answer = await asyncio.get_running_loop().run_in_executor(threads, action, argument)
        except (UserError, KafkaException, OSError) as error:
            raise web.HTTPConflict(text=str(error)) from None
        return web.Response(body=msgspec.json.encode(answer), content_type="application/json")

    return handle


async def _serve(service: Service, listener: socket.socket, guard: Guard) -> None:
    watchers = Watchers(service)
    app = application(Desk(service, watchers), guard)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    watchers.start()
    log.info("The dashboard is at http://%s/", address(listener))
    if guard.token:
        log.info(
            "It asks for the token: %s, or else %s.", TOKEN_VARIABLE, service.home / TOKEN_FILE
        )
    while not service.stopping:
        service.beat()
        await asyncio.sleep(0.5)
    await runner.cleanup()


def run(service: Service, listener: socket.socket, allowed_hosts: tuple[str, ...]) -> None:
    asyncio.run(_serve(service, listener, Guard.of(listener, allowed_hosts, service.home)))
