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
from nbfilterd.daemon.workers.worker import Configure, Failure, Job, ScoreRequest, WorkerError


class Request(Struct):
    value: ScoreRequest | Job
    raw: bytes
    answer: asyncio.Future[Any]  # which may be a Failure
    asked_at: float = 0.0

    def settle(self, answer: object) -> None:
        if not self.answer.done():
            self.answer.set_result(answer)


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

    async def ask(self, value: ScoreRequest | Job, raw: bytes = b"") -> Any:
        """Raises NbfilterdError."""
        self.take(request := Request(value, raw, asyncio.get_running_loop().create_future()), 0.0)
        if isinstance(answer := await request.answer, Failure):
            raise answer.fault
        return answer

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
