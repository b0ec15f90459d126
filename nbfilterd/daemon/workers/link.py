"""The daemon's end of one worker's socket."""

import asyncio
import os
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

from msgspec import Struct

from nbfilterd.config import Config
from nbfilterd.daemon.workers import wire
from nbfilterd.daemon.workers.worker import Configure, Failure, Job, WorkerError


class Request(Struct):
    value: wire.ScoreRequest | Job
    raw: bytes
    then: Callable[[Any], None] | None  # to be given the answer or a Failure; None once it has been
    asked_at: float = 0.0

    def settle(self, answer: object) -> None:
        then, self.then = self.then, None
        if then is not None:
            then(answer)


def settle_future(future: asyncio.Future[Any], answer: object) -> None:
    if future.done():
        return
    if isinstance(answer, Failure):
        future.set_exception(answer.fault)
    else:
        future.set_result(answer)


class WorkerLink(asyncio.Protocol):
    def __init__(self, on_free: Callable[["WorkerLink"], None]) -> None:
        self._on_free = on_free
        self._buffer = bytearray()
        self.pid: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self.gone = asyncio.Event()
        self.request: Request | None = None
        self.busy_since = 0.0
        self.config: Config | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    @property
    def is_connected(self) -> bool:
        """False a moment before `gone` is set, in which a write would raise."""
        return not self._transport.is_closing()

    def configure(self, config: Config) -> None:
        if config is not self.config:
            self.config = config
            self._transport.writelines(wire.frame(Configure(config)))

    def take(self, request: Request, now: float) -> None:
        self.request, self.busy_since = request, now
        self._transport.writelines(wire.frame(request.value, request.raw))

    async def ask(self, value: wire.ScoreRequest | Job, raw: bytes = b"") -> Any:
        """Raises NbfilterdError."""
        answer = asyncio.get_running_loop().create_future()
        self.take(Request(value, raw, lambda found: settle_future(answer, found)), 0.0)
        return await answer

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        for value in wire.take_values(self._buffer):
            request, self.request = self.request, None
            if request is not None:
                self._on_free(self)
                request.settle(value)
            elif not self.pid.done():
                self.pid.set_result(value)

    def connection_lost(self, exc: Exception | None) -> None:
        self.gone.set()
        if not self.pid.done():
            self.pid.set_exception(WorkerError("a worker died as it started"))
        request, self.request = self.request, None
        if request is not None:
            request.settle(Failure(WorkerError("the worker died")))

    def kill(self) -> None:
        if not self.gone.is_set() and self.pid.done() and not self.pid.cancelled():
            with suppress(ProcessLookupError):
                os.kill(self.pid.result(), signal.SIGKILL)
        self._transport.abort()
