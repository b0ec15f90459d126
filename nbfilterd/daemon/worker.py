"""A worker: it takes mail at the doors in the delivery path, and judges it itself. All workers are alike.

No mail waits for the supervisor. What is to be counted or written goes to it in a report, twice a second.
"""

import asyncio
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from nbfilterd.common import metrics
from nbfilterd.common.domain import StoreUnavailable
from nbfilterd.config import Config
from nbfilterd.daemon import upkeep
from nbfilterd.daemon.doors import RunningDoors
from nbfilterd.daemon.journal import WRITE_SECONDS, Batch
from nbfilterd.daemon.processes.board import Board
from nbfilterd.daemon.processes.child import ChildProcess
from nbfilterd.daemon.processes.link import Channel
from nbfilterd.daemon.processes.wire import ProcessError
from nbfilterd.daemon.service import DaemonService
from nbfilterd.engine.core import Engine

_RETRY_SECONDS = 0.5
_LAST_REPORT_SECONDS = 3


class WorkerReport(NamedTuple):
    """What is new since the last."""

    counts: metrics.Counts
    batches: list[Batch]


class Worker(ChildProcess):
    def __init__(self, channel: socket.socket, board: Board, config: Config) -> None:
        super().__init__(channel, board)
        self._service = DaemonService(config, self, self._call_supervisor)
        self._doors = RunningDoors(self._service)
        self._wanted: Sequence[str] = ()
        self._supervisor: Channel | None = None
        self._reported = metrics.counts()
        self._reporting = asyncio.Lock()
        self._may_serve = False

    async def start(self) -> None:
        self.begin(upkeep.every(WRITE_SECONDS, self._report))
        if not await self._check_fitness():
            self.begin(self._serve_when_fit())

    async def configure(self, config: Config, doors: Sequence[str], listeners: dict[str, socket.socket]) -> None:
        self._service.configure(config, listeners)
        self._wanted = doors
        await self._match()

    async def meet(self, end: socket.socket) -> None:
        self._supervisor = await Channel.open(end, "supervisor", lambda *_: self._report())

    async def stop(self) -> None:
        await self.configure(self._service.config, (), {})
        await self._doors.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._report(), _LAST_REPORT_SECONDS)

    async def _match(self) -> None:
        wanted = self._wanted if self._may_serve else ()
        self.board.serving.set(bool(wanted))
        await self._doors.match(wanted)

    async def _check_fitness(self) -> bool:
        """While the store is away, a worker with no model must not take mail from those that have one."""
        self._may_serve = await self._service.can_judge() or not any(self.board.serving)
        return self._may_serve

    async def _serve_when_fit(self) -> None:
        while not await self._check_fitness():
            await asyncio.sleep(_RETRY_SECONDS)
        await self._match()

    async def _report(self) -> None:
        """One at a time, so that what a stuck supervisor does not take stays in the journal, which is bounded."""
        async with self._reporting:
            if self._supervisor and self._supervisor.is_open:
                before, self._reported = self._reported, metrics.counts()
                if any(report := WorkerReport(metrics.rise(before, self._reported), self._service.journal.take())):
                    with suppress(ProcessError):
                        await self._supervisor.ask(report)

    async def _call_supervisor[T](self, work: Callable[[Engine, bytes], T], raw: bytes) -> T:
        if not (self._supervisor and self._supervisor.is_open):
            raise StoreUnavailable("the supervisor is being replaced; try again")
        try:
            answer: T = await self._supervisor.ask(work, raw)
        except ProcessError as fault:  # a lesson may be repeated, so this is for the client to try again
            raise StoreUnavailable(str(fault)) from None
        return answer
