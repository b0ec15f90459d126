"""The supervisor: the one process that writes to the store. It learns, watches mailboxes, serves the page, does upkeep.

The workers report to it, so its metrics are those of the whole daemon.
"""

import asyncio
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from nbfilterd.common import metrics
from nbfilterd.common.domain import StoreUnavailable
from nbfilterd.config import Config
from nbfilterd.config.mailboxes import ImapServer
from nbfilterd.daemon import upkeep
from nbfilterd.daemon.doors import FINISH_SECONDS, RunningDoors
from nbfilterd.daemon.health import trouble
from nbfilterd.daemon.processes.board import Board
from nbfilterd.daemon.processes.child import ChildProcess
from nbfilterd.daemon.processes.link import Channel
from nbfilterd.daemon.processes.wire import ProcessError
from nbfilterd.daemon.refiling import Refiler
from nbfilterd.daemon.service import DaemonService
from nbfilterd.daemon.worker import WorkerReport
from nbfilterd.engine.core import Engine
lazy from nbfilterd.doors.imap.connect import is_password  # a daemon without IMAP is spared its memory

_GATHER_SECONDS = 1
_LAST_REPORTS_SECONDS = FINISH_SECONDS + 3
_LAST_WRITE_SECONDS = 3


class SupervisorService(DaemonService):
    """What the page and the chores get, beyond what every door does."""

    def __init__(self, config: Config, process: ChildProcess) -> None:
        super().__init__(config, process, self._call_in_thread)
        self._process = process
        self._replacements = sum(process.board.replaced)
        self.refiler = Refiler(self.engine)
        self.workers: set[Channel] = set()

    def is_password(self, server: ImapServer, login: str, password: str) -> bool:
        return is_password(server, login, password)

    async def run_job[T](self, work: Callable[[Engine], T]) -> T:
        helper = await self._process.start_helper()
        try:
            answer: T = await helper.ask(partial(_do_job, self.config, work))
            return answer
        finally:
            helper.close()

    async def trouble(self) -> str | None:
        return trouble(self._process.board, self.config, await self.can_judge(), self._judge.freshness.is_store_away)

    async def metrics_text(self) -> bytes:
        """With all that the workers have counted until now, except those that do not answer."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_GATHER_SECONDS):
                await asyncio.gather(*(worker.ask(None) for worker in self.workers), return_exceptions=True)
        before, self._replacements = self._replacements, sum(self._process.board.replaced)
        metrics.ERRORS.labels("worker").inc(self._replacements - before)
        return metrics.text()

    async def _call_in_thread[T](self, work: Callable[[Engine, bytes], T], raw: bytes) -> T:
        return await asyncio.to_thread(work, self.engine, raw)


def _do_job[T](config: Config, work: Callable[[Engine], T], _: bytes) -> T:
    return work(Engine(config))


class Supervisor(ChildProcess):
    def __init__(self, channel: socket.socket, board: Board, config: Config) -> None:
        super().__init__(channel, board)
        self._service = SupervisorService(config, self)
        self._doors = RunningDoors(self._service)
        self._chores: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        try:
            await upkeep.prepare_store(self._service)
        except StoreUnavailable, ProcessError:  # mail must flow all the same
            self._prepare_store_later()
        finally:
            self._chores += map(self.begin, upkeep.chores(self._service, self._service.journal, self._service.refiler))

    async def configure(self, config: Config, doors: Sequence[str], listeners: dict[str, socket.socket]) -> None:
        old = self._service.config
        self._service.configure(config, listeners)
        await self._doors.match(doors)
        if config != old:
            self._prepare_store_later()

    async def meet(self, end: socket.socket) -> None:
        self._service.workers.add(worker := await Channel.open(end, "worker", self._answer_worker))
        await worker.closed.wait()
        self._service.workers.discard(worker)

    async def stop(self) -> None:
        service = self._service
        last_reports = asyncio.gather(*(worker.closed.wait() for worker in service.workers))
        with suppress(TimeoutError):
            await asyncio.gather(self._close_doors(), asyncio.wait_for(last_reports, _LAST_REPORTS_SECONDS))
        with suppress(TimeoutError):
            await asyncio.wait_for(service.journal.write(service.engine), _LAST_WRITE_SECONDS)
        for chore in self._chores:
            chore.cancel()
        await asyncio.gather(*self._chores, return_exceptions=True)
        service.engine.store.close()

    async def _close_doors(self) -> None:
        self._service.configure(self._service.config, {})
        await self._doors.close()

    def _prepare_store_later(self) -> None:
        self._chores = [chore for chore in self._chores if not chore.done()]
        self._chores.append(self.begin(upkeep.keep_preparing_store(self._service)))

    async def _answer_worker(self, asked: WorkerReport | Callable[[Engine, bytes], object], raw: bytes) -> object:
        if not isinstance(asked, WorkerReport):
            return await self._service.call(asked, raw)
        metrics.add(asked.counts)
        self._service.journal.put(asked.batches)
        return None
