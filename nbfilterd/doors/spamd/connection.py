"""One connection from a spamd client: read a request, answer it, hang up."""

import asyncio
import time
from collections.abc import Callable
from contextlib import closing

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import Overloaded
from nbfilterd.config.doors import Spamd
from nbfilterd.doors.listen import Client, Clients
from nbfilterd.doors.spamd.codec import Codec, ExitCode, Refusal, Request
from nbfilterd.doors.spamd.verbs import answer
from nbfilterd.doors.spool import Spool, note_overload, take_turn
from nbfilterd.engine.service import Service

_BUSY = bytes(Refusal(ExitCode.EX_TEMPFAIL, "turned away"))
_PATIENCE = 6  # deadlines to wait for memory: a client that is turned away passes the message on unscored


class Connection(Client):
    def __init__(self, settings: Spamd, service: Service, clients: Clients) -> None:
        self._settings, self._service, self._clients = settings, service, clients
        self._spool, self._is_lost = Spool(service), False
        self._codec = Codec(settings.max_message_mb << 20, self._spool.write)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._clients.admit(self, transport, _BUSY)

    def connection_lost(self, exc: Exception | None) -> None:
        self._clients.release(self)
        self._is_lost = True
        self._release_message()

    def data_received(self, data: bytes) -> None:
        if not self.is_working:
            self.heard_at, self.is_receiving = time.monotonic(), True
            self._advance(lambda: self._codec.feed(data))

    def eof_received(self) -> bool:
        if self.is_receiving:
            self._advance(self._codec.finish)
        return self.is_working  # clients close their half, and then wait

    def _advance(self, read: Callable[[], Request | None]) -> None:
        try:
            if request := read():
                self.is_receiving, self.is_working = False, True
                self._answering = asyncio.create_task(self._answer(request))
        except Refusal as refusal:
            self._refuse(refusal)

    async def _answer(self, request: Request) -> None:
        try:
            self._send_and_close(await answer(request, await self._message(request), self._settings, self._service))
        except Overloaded as fault:
            note_overload("spamd", self._service, fault)
            self._send_and_close([_BUSY])
        except Refusal as refusal:
            self._refuse(refusal)
        except Exception as fault:
            metrics.ERRORS.labels("spamd").inc()
            self._refuse(Refusal(ExitCode.EX_TEMPFAIL, log.cause(fault)))

    async def _message(self, request: Request) -> bytes:
        if "compress" in request.fields:
            packed, self._spool = self._spool, Spool(self._service)
            with closing(packed):
                for piece in self._codec.inflated(await packed.read(_PATIENCE)):
                    self._spool.write(piece)
                    await take_turn()
        return await self._spool.read(_PATIENCE)

    def _release_message(self) -> None:
        """It is in hand until the client has read the response, which may hold all of it."""
        if self._is_lost and not self.is_working:
            self._spool.close()

    def _refuse(self, refusal: Refusal) -> None:
        log.warning("request-refused", door="spamd", cause=refusal)
        self._send_and_close([bytes(refusal)])

    def _send_and_close(self, pieces: list[bytes]) -> None:
        self.heard_at, self.is_receiving, self.is_working = time.monotonic(), False, False
        if not self.link.is_closing():
            self.link.writelines(pieces)
            self.link.close()
        self._release_message()
