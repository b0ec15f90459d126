"""Judge the messages that are waiting in this process as one batch, on the event loop, first come first served.

A batch is bounded, and the loop turns between two. A client has one message in hand at a time, so clients take turns.
"""

import asyncio
import time
from collections import deque
from typing import NamedTuple

from msgspec import Struct

from nbfilterd.common import log
from nbfilterd.common.domain import NbfilterdError, Overloaded
from nbfilterd.daemon.processes.board import MAX_BATCH, Board
from nbfilterd.engine.core import Engine
from nbfilterd.engine.judging import pipeline
from nbfilterd.engine.judging.facts import Profile, ReadMessage
from nbfilterd.engine.judging.pipeline import Judged, Mail
from nbfilterd.tokens.tokenizer import Tokenizer

COSTLY_BYTES = 2 << 20
"""A larger message is never read on the event loop. Most smaller ones cost less than starting a helper."""

MAX_BATCH_BYTES = 512 * 1024
MAX_BATCH_USERS = 64

_QUIET_TURNS = 3  # of the loop, which takes as many to accept a connection and read from it
_GATHERING_SECONDS = 0.005  # at most
_BACKLOG_SECONDS = 0.25  # mail that waits so long asks for another worker
_USUAL_SECONDS = 0.005  # of CPU for a message
_OVERRUN_SECONDS = 0.1  # more than usual, over the last batches, is a flood of costly mail
_WARY_SECONDS = 10.0


class Job(Struct, frozen=True):
    message: Mail | ReadMessage
    size: int  # of what is still to be read
    mark: bytes
    tokenizer: Tokenizer
    profiles: dict[str, Profile]
    patience: float | None  # how long it may wait for its turn


class _Waiting(NamedTuple):
    job: Job
    since: float
    answer: asyncio.Future[dict[str, Judged] | None]


class Batching:
    def __init__(self, engine: Engine, board: Board) -> None:
        self._engine, self._board = engine, board
        self._loop = asyncio.get_running_loop()
        self._waiting: deque[_Waiting] = deque()
        self._overrun = 0.0
        self._wary_bytes, self._wary_until = COSTLY_BYTES, 0.0

    def is_costly(self, size: int) -> bool:
        """Cost cannot be told from outside. So once batches are slow, mail as large as theirs counts, for a while."""
        return size > COSTLY_BYTES or (size > self._wary_bytes and time.monotonic() < self._wary_until)

    def judge(self, job: Job) -> asyncio.Future[dict[str, Judged] | None]:
        """None if it has come to count as costly while it waited. Raises Overloaded, or NbfilterdError on failure."""
        if not self._waiting:
            self._loop.call_soon(self._gather, None, 0, time.monotonic() + _GATHERING_SECONDS)
        self._waiting.append(waiting := _Waiting(job, time.monotonic(), self._loop.create_future()))
        return waiting.answer

    def _gather(self, before: object, quiet_turns: int, until: float) -> None:
        """Take in all that has come already, without waiting for more. The loop accepts one connection at a turn."""
        board = self._board
        state = len(self._waiting), [column[board.slot] for column in board.connections.values()]
        quiet_turns = quiet_turns + 1 if state == before else 1
        if quiet_turns < _QUIET_TURNS and len(self._waiting) < MAX_BATCH and time.monotonic() < until:
            self._loop.call_soon(self._gather, state, quiet_turns, until)
        else:
            self._judge_next(is_backlog=False)

    def _judge_next(self, is_backlog: bool) -> None:
        if batch := self._take_batch(is_backlog):
            began = time.thread_time()
            self._board.show_judging([each.job.mark for each in batch])
            self._judge_batch(batch)
            self._board.show_judging([])
            self._note_cost(batch, time.thread_time() - began)
        if self._waiting:
            if self._waiting[0].since < time.monotonic() - _BACKLOG_SECONDS:
                self._board.load.set(1)
            self._loop.call_soon(self._judge_next, True)

    def _take_batch(self, is_backlog: bool) -> list[_Waiting]:
        batch: list[_Waiting] = []
        size, users, now = 0, 0, time.monotonic()
        while self._waiting and len(batch) < MAX_BATCH:
            job, since, answer = self._waiting[0]
            size, users = size + job.size, users + len(job.profiles)
            if batch and (
                size > MAX_BATCH_BYTES or users > MAX_BATCH_USERS or job.tokenizer is not batch[0].job.tokenizer
            ):
                break
            waiting = self._waiting.popleft()
            if answer.cancelled():
                continue
            if is_backlog and job.patience is not None and now > since + job.patience:
                answer.set_exception(Overloaded("too much mail is waiting to be scored"))
            elif is_backlog and self.is_costly(job.size):
                answer.set_result(None)
            else:
                batch.append(waiting)
        return batch

    def _judge_batch(self, batch: list[_Waiting]) -> None:
        config, jobs, began = self._engine.config, [each.job for each in batch], time.thread_time()
        try:
            unread = [job.message for job in jobs if isinstance(job.message, Mail)]
            read = iter(pipeline.read(unread, jobs[0].tokenizer) if unread else ())
            messages = [next(read) if isinstance(job.message, Mail) else job.message for job in jobs]
            profiles = {user: profile for job in jobs for user, profile in job.profiles.items()}
            judged = pipeline.judge(messages, profiles, config.scoring)
            if time.thread_time() - began > config.daemon.deadline_seconds * len(batch):
                raise TimeoutError(f"not scored within {config.daemon.deadline_seconds:g} s")
        except Exception as fault:
            if len(batch) == 1:
                batch[0].answer.set_exception(NbfilterdError(log.cause(fault)))
                return
            for each in batch:  # the fault is one message's, and the others shall have their verdicts
                self._judge_batch([each])
        else:
            for each, by_user in zip(batch, judged, strict=True):
                each.answer.set_result(by_user)

    def _note_cost(self, batch: list[_Waiting], seconds: float) -> None:
        if not (largest := max(each.job.size for each in batch)):
            return
        self._overrun = max(0.0, self._overrun + seconds - _USUAL_SECONDS * len(batch))
        if self._overrun > _OVERRUN_SECONDS:
            now = time.monotonic()
            self._wary_bytes = min(largest // 2, self._wary_bytes if now < self._wary_until else COSTLY_BYTES)
            self._overrun, self._wary_until = 0.0, now + _WARY_SECONDS
