"""The web door: /metrics and /healthz for monitors and, with `review`, the page and the JSON API for people."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from nbfilterd.config.web import Web
from nbfilterd.doors.listen import accepting
from nbfilterd.doors.web import monitoring
from nbfilterd.doors.web.connection import Connection, mark_working
from nbfilterd.doors.web.context import WebDoor
from nbfilterd.doors.web.guard import add_safety_headers, check_host
from nbfilterd.engine.reports.review import ReviewService
lazy from nbfilterd.doors.web.routes import add_review  # a daemon that only reports is spared its memory

MAX_BODY_BYTES = 64 << 20
_STOP_SECONDS = 1


@asynccontextmanager
async def serve(settings: Web, service: ReviewService) -> AsyncIterator[None]:
    app = web.Application(middlewares=[mark_working, check_host(settings)], client_max_size=MAX_BODY_BYTES)
    app.on_response_prepare.append(add_safety_headers)
    app.add_routes(monitoring.routes(service))
    door = WebDoor(settings, service)
    if settings.review:
        add_review(app, door)
    # aiohttp's own logs quote requests, and with them sign-in tokens.
    silent = logging.Logger("aiohttp", logging.CRITICAL)
    runner = web.AppRunner(app, access_log=None, logger=silent, auto_decompress=False, shutdown_timeout=_STOP_SECONDS)
    await runner.setup()
    server = runner.server
    assert server is not None
    try:
        async with accepting("web", settings, service, lambda clients: Connection(clients, server())):
            yield
    finally:
        await runner.cleanup()
        door.close()
