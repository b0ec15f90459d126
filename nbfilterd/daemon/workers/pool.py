"""The daemon's side of its workers: hand out requests, and replace a worker that dies or is stuck."""

import asyncio
import math
from collections import deque
from collections.abc import Callable
from typing import TypeVar

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import SHARED, NbfilterdError
from nbfilterd.common.parallel import cores
from nbfilterd.config import Config
from nbfilterd.daemon.workers.fork_server import ForkServer
from nbfilterd.daemon.workers.link import Request, WorkerLink
from nbfilterd.daemon.workers.worker import Failure, Job, Scored, ScoreRequest, WorkerError
from nbfilterd.engine.core import Engine

T = TypeVar("T")

MIN_WORKERS = 2
"""By default: with two, one slow message holds up no other."""

PROBE = b"Subject: health check\n\nIs scoring at work?\n"

_START_SECONDS = 20
_RETRY_SECONDS = 0.5


class Pool:
    def __init__(self, fork_server: ForkServer, config: Config) -> None:
        self.config = config
        self._fork_server = fork_server
        self._loop = asyncio.get_running_loop()
        self._workers: set[WorkerLink] = set()
        self._idle: list[WorkerLink] = []
        self._waiting: deque[Request] = deque()
        self._keepers: list[asyncio.Task[None]] = []
        self._most = 0
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_at = math.inf

    def start(self) -> None:
        """Unless the config gives their number, further workers start when mail first has to wait for one."""
        self._most = self.config.daemon.workers or max(cores(), MIN_WORKERS)
        for _ in range(self.config.daemon.workers or 1):
            self._add_keeper()

    async def close(self) -> None:
        self._most = 0
        for keeper in self._keepers:
            keeper.cancel()
        await asyncio.gather(*self._keepers, return_exceptions=True)

    async def score(self, value: ScoreRequest, raw: bytes) -> dict[str, Scored | Failure]:
        """By user, at the deadline at the latest."""
        now, request = self._loop.time(), Request(value, raw, self._loop.create_future(), self._loop.time())
        self._waiting.append(request)
        self._dispatch()
        self._set_alarm(now + self.config.daemon.deadline_seconds)
        if self._waiting and len(self._workers) == len(self._keepers) < self._most:
            self._add_keeper()
        answer = await request.answer
        return dict.fromkeys(value.users, answer) if isinstance(answer, Failure) else answer

    async def run_job(self, work: Callable[[Engine], T]) -> T:
        """Long work on the store, in a process of its own that takes its memory with it. `work` is pickled."""
        worker = await self._spawn(lambda _: None)
        try:
            answer: T = await worker.ask(Job(self.config, work))
            return answer
        finally:
            worker.kill()

    async def _spawn(self, on_free: Callable[[WorkerLink], None]) -> WorkerLink:
        try:
            link = self._fork_server.spawn()
        except OSError as fault:
            raise WorkerError(f"cannot start a worker: {fault.strerror}") from None
        _, worker = await self._loop.create_unix_connection(lambda: WorkerLink(on_free), sock=link)
        try:
            async with asyncio.timeout(_START_SECONDS):
                await worker.pid
        except TimeoutError:
            worker.kill()
            self._fork_server.replace()
            raise WorkerError("no worker started in time") from None
        return worker

    def _add_keeper(self) -> None:
        self._keepers.append(self._loop.create_task(self._keep_a_worker()))

    async def _keep_a_worker(self) -> None:
        while True:
            try:
                worker = await self._spawn(self._free)
            except WorkerError as fault:
                log.error("worker-failed", cause=fault)
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            started = self._loop.time()
            try:
                worker.configure(self.config)
                # While the store is away, one with no model must not take mail from those that have.
                while self._workers and worker.is_connected and not await self._can_score(worker):
                    await asyncio.sleep(_RETRY_SECONDS)
                self._workers.add(worker)
                self._free(worker)
                await worker.gone.wait()
            finally:
                worker.kill()
                self._workers.discard(worker)
                self._idle = [other for other in self._idle if other is not worker]
            log.error("worker-replaced", pid=worker.pid.result())
            metrics.ERRORS.labels("worker").inc()
            await asyncio.sleep(started + _RETRY_SECONDS - self._loop.time())

    async def _can_score(self, worker: WorkerLink) -> bool:
        patience = self._loop.call_later(_START_SECONDS, worker.kill)
        try:
            return isinstance((await worker.ask(ScoreRequest(), PROBE))[SHARED], Scored)
        except NbfilterdError:
            return False
        finally:
            patience.cancel()

    def _free(self, worker: WorkerLink) -> None:
        if worker in self._workers:
            self._idle.append(worker)
            self._dispatch()

    def _dispatch(self) -> None:
        while self._idle and self._waiting:
            worker = self._idle.pop()  # the one that worked last has the warmest caches
            if worker.is_connected:
                worker.configure(self.config)
                worker.take(self._waiting.popleft(), self._loop.time())

    def _set_alarm(self, when: float) -> None:
        """One timer for all requests, as one for each would cost more than handing it out."""
        if when < self._alarm_at:
            if self._alarm:
                self._alarm.cancel()
            self._alarm_at, self._alarm = when, self._loop.call_at(when, self._enforce_deadline)

    def _enforce_deadline(self) -> None:
        self._alarm_at, seconds = math.inf, self.config.daemon.deadline_seconds
        too_early = self._loop.time() - seconds
        overdue = []
        while self._waiting and self._waiting[0].asked_at <= too_early:
            overdue.append(self._waiting.popleft())
        pending_since = [self._waiting[0].asked_at] if self._waiting else []
        for worker in self._workers:
            if (request := worker.request) is None:
                continue
            if request.asked_at <= too_early:
                overdue.append(request)
            # The request may have spent most of its time in the queue, which is not this worker's fault.
            if worker.busy_since <= too_early:
                worker.kill()
            else:
                pending_since.append(worker.busy_since if request.asked_at <= too_early else request.asked_at)
        self._set_alarm(min(pending_since, default=math.inf) + seconds)
        for request in overdue:
            request.settle(Failure(WorkerError(f"not scored within {seconds:g} s")))
