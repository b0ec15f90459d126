"""What a worker and the supervisor have in common: obey the master, show that we live, and ask for helpers."""

import asyncio
import socket
import time
from collections.abc import Coroutine, Sequence
from typing import Any, NamedTuple

from nbfilterd.common.allocator import release_freed_memory
from nbfilterd.common.domain import NbfilterdError
from nbfilterd.config import Config
from nbfilterd.daemon.processes import wire
from nbfilterd.daemon.processes.board import BEAT_SECONDS, Board
from nbfilterd.daemon.processes.link import Channel
from nbfilterd.daemon.processes.wire import Frame

_RELEASE_SECONDS = 2.0
_LOAD_MEMORY = 0.95  # of the last beat's figure: so the load is that of the last five seconds or so


class Configure(NamedTuple):
    """Serve these doors, by this config. Each door that listens has its socket along. Answered with `Done`."""

    config: Config
    doors: tuple[str, ...]
    listening: tuple[str, ...]


class Meet(NamedTuple):
    """The socket along with this leads from a worker to the supervisor, or back."""


class Stop(NamedTuple):
    """Finish the mail in hand, and exit."""


class Done(NamedTuple):
    fault: NbfilterdError | None = None


class StartHelper(NamedTuple):
    """To the master: fork a helper for the socket along with this."""


class ChildProcess:
    """Make it on the event loop, and await `run`."""

    def __init__(self, channel: socket.socket, board: Board) -> None:
        self._channel, self.board = channel, board
        self._orders: asyncio.Queue[Frame] = asyncio.Queue()
        self._tasks: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        raise NotImplementedError

    async def configure(self, config: Config, doors: Sequence[str], listeners: dict[str, socket.socket]) -> None:
        raise NotImplementedError

    async def meet(self, end: socket.socket) -> None:
        raise NotImplementedError

    async def stop(self) -> None:
        raise NotImplementedError

    async def run(self) -> None:
        self._beat(time.monotonic(), time.process_time())
        self.begin(_keep_lean())
        obeying = asyncio.create_task(self._obey())
        asyncio.get_running_loop().add_reader(self._channel, self._hear, obeying)
        self._channel.setblocking(True)  # which the loop has just undone; a large config comes in several pieces
        await asyncio.wait([obeying])
        if not obeying.cancelled():
            obeying.result()
        await self.stop()

    async def start_helper(self) -> Channel:
        """A process that does what it is asked, one thing at a time, until the link is closed."""
        ours, theirs = socket.socketpair()
        with theirs:
            wire.send(self._channel, StartHelper(), [theirs])
        return await Channel.open(ours, "helper")

    def begin(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    def _hear(self, obeying: asyncio.Task[None]) -> None:
        try:
            frame = wire.receive(self._channel)
        except ConnectionError:
            asyncio.get_running_loop().remove_reader(self._channel)
            frame = Frame(Stop())
        if isinstance(frame.value, Stop):
            obeying.cancel()
        elif isinstance(frame.value, Meet):
            self.begin(self.meet(frame.sockets[0]))
        else:
            self._orders.put_nowait(frame)

    async def _obey(self) -> None:
        await self._answer(self.start())
        while True:
            order, _, sockets = await self._orders.get()
            await self._answer(
                self.configure(order.config, order.doors, dict(zip(order.listening, sockets, strict=True)))
            )

    async def _answer(self, work: Coroutine[Any, Any, None]) -> None:
        try:
            await work
        except Exception as fault:
            wire.send(self._channel, Done(wire.portable(fault)))
        else:
            wire.send(self._channel, Done())

    def _beat(self, before: float, used_before: float) -> None:
        now, used, board = time.monotonic(), time.process_time(), self.board
        share = (used - used_before) / max(now - before, BEAT_SECONDS)
        board.load.set(_LOAD_MEMORY * board.load[board.slot] + (1 - _LOAD_MEMORY) * share)
        board.beats.set(now)
        asyncio.get_running_loop().call_later(BEAT_SECONDS, self._beat, now, used)


async def _keep_lean() -> None:
    while True:
        await asyncio.sleep(_RELEASE_SECONDS)
        release_freed_memory()
