"""Hold aiohttp's connections to the rules of every door: who may connect, how many, and for how long."""

import asyncio
import time

from aiohttp import web
from aiohttp.typedefs import Handler

from nbfilterd.doors.listen import Client, Clients

_REFUSAL = b"HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"


class Connection(Client):
    def __init__(self, clients: Clients, http: asyncio.Protocol) -> None:
        self._clients, self._http = clients, http
        self._is_admitted = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._is_admitted = self._clients.admit(self, transport, _REFUSAL)
        if self._is_admitted:
            self._http.connection_made(transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._clients.release(self)
        if self._is_admitted:
            self._http.connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self.heard_at = time.monotonic()
        self._http.data_received(data)

    def pause_writing(self) -> None:
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._http.resume_writing()


@web.middleware
async def mark_working(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A client that waits for us is not idle, and a stop lets it have its answer."""
    client = request.transport and request.transport.get_protocol()
    if not isinstance(client, Connection):  # it has hung up already
        return await handler(request)
    request.content.on_eof(lambda: setattr(client, "is_working", True))
    try:
        return await handler(request)
    finally:
        request.content.on_eof(lambda: setattr(client, "is_working", False))
        client.heard_at = time.monotonic()
