"""One end of a socket pair between two processes, on an event loop. Either may ask, and answers come in any order."""

import asyncio
import itertools
import socket
from collections.abc import Awaitable, Callable
from typing import Any, Self, cast

from nbfilterd.daemon.processes import wire
from nbfilterd.daemon.processes.wire import Answer, ProcessError, Question

Answering = Callable[[Any, bytes], Awaitable[object]]


class Channel(asyncio.Protocol):
    def __init__(self, peer: str, answering: Answering | None) -> None:
        self._peer, self._answering = peer, answering
        self._buffer = bytearray()
        self._numbers = itertools.count()
        self._asked: dict[int, asyncio.Future[Answer]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self.closed = asyncio.Event()

    @classmethod
    async def open(cls, end: socket.socket, peer: str, answering: Answering | None = None) -> Self:
        _, link = await asyncio.get_running_loop().create_unix_connection(lambda: cls(peer, answering), sock=end)
        return link

    @property
    def is_open(self) -> bool:
        return not self._transport.is_closing()

    async def ask(self, value: object, raw: bytes = b"") -> Any:
        """Raises what the other end raised, or ProcessError if it has gone."""
        if not self.is_open:
            raise ProcessError(f"the {self._peer} has gone")
        number = next(self._numbers)
        self._transport.writelines(wire.encode(Question(number, value), raw))
        self._asked[number] = asyncio.get_running_loop().create_future()
        try:
            answer = await self._asked[number]
        finally:
            del self._asked[number]
        if answer.fault:
            raise answer.fault
        return answer.value

    def close(self) -> None:
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        for value, raw, _ in wire.take_frames(self._buffer):
            if isinstance(value, Answer):
                self._settle(value)
            else:
                self._tasks.add(task := asyncio.create_task(self._answer(value, raw)))
                task.add_done_callback(self._tasks.discard)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed.set()
        for number in self._asked:
            self._settle(Answer(number, fault=ProcessError(f"the {self._peer} died")))

    def _settle(self, answer: Answer) -> None:
        if (waiting := self._asked.get(answer.number)) and not waiting.done():
            waiting.set_result(answer)

    async def _answer(self, question: Question, raw: bytes) -> None:
        assert self._answering
        try:
            encoded = wire.encode(Answer(question.number, await self._answering(question.value, raw)))
        except Exception as fault:
            encoded = wire.encode(Answer(question.number, fault=wire.portable(fault)))
        if self.is_open:
            self._transport.writelines(encoded)
