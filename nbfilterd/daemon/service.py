"""The `Service` that doors call, in a worker or the supervisor: it judges, and logs and counts verdicts and lessons."""

import socket
import time
from collections.abc import Awaitable, Callable, Iterable
from functools import cache
from typing import Any

from prometheus_client import Counter as Metric

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import FAILED, SHARED, Envelope, Judgement, NbfilterdError, Reason, Verdict
from nbfilterd.config import Config
from nbfilterd.daemon import logs
from nbfilterd.daemon.journal import Journal
from nbfilterd.daemon.judging.judge import PROBE, Judge
from nbfilterd.daemon.processes.child import ChildProcess
from nbfilterd.engine.core import Engine
from nbfilterd.engine.deliveries.record import Copy, Summary, copies_of, save_copies, summarise
from nbfilterd.engine.judging.pipeline import Judged, Mail
from nbfilterd.engine.judging.recipients import judged_as
from nbfilterd.engine.learning.session import Taught
from nbfilterd.mailbox.folders import with_folder
lazy from nbfilterd.senders.verification import verify

Calling = Callable[[Callable[[Engine, bytes], Any], bytes], Awaitable[Any]]

DEFERRING_DOORS = ("milter", "lmtp", "smtp")
"""Mail at the others waits for its turn however long that takes, as their clients would pass it on unscored."""


@cache
def _verdict_metric(door: str, verdict: Verdict, reason: Reason) -> Metric:
    return metrics.VERDICTS.labels(door, verdict, reason)


class DaemonService:
    def __init__(self, config: Config, process: ChildProcess, calling: Calling) -> None:
        self.engine = Engine(config, self._note_lesson)
        self.usage = process.board
        self.journal = Journal()
        self._calling = calling
        self._judge = Judge(self.engine, process)
        self._listeners: dict[str, socket.socket] = {}

    @property
    def config(self) -> Config:
        return self.engine.config

    def configure(self, config: Config, listeners: dict[str, socket.socket]) -> None:
        for listener in self._listeners.values():
            listener.close()
        self.engine.config, self._listeners = config, listeners
        logs.set_up(config.daemon.log_level)

    def listener(self, door: str) -> socket.socket:
        return self._listeners[door].dup()

    async def judge(self, raw: bytes, envelope: Envelope, door: str) -> list[Judgement | None]:
        copies = await self.judge_copies(raw, envelope, door)
        self.record(filter(None, copies))
        return [copy.judgement if copy else None for copy in copies]

    async def judge_copies(self, raw: bytes, envelope: Envelope, door: str) -> list[Copy | None]:
        began, names = time.perf_counter(), judged_as(envelope, self.config.users)
        users = tuple(dict.fromkeys(name for name in names if name is not None))
        if not users:
            return [None] * len(names)
        if self.config.senders.verify:
            checks = await verify(raw, envelope, self.config.senders, has_own_received=door != "milter")
            envelope = envelope._replace(verified=checks)
        results = await self._judge.judge(Mail(raw, users, envelope), door in DEFERRING_DOORS)
        seconds = time.perf_counter() - began
        excerpts = (each.facts.message.excerpt for each in results.values() if isinstance(each, Judged))
        message = summarise(raw, next(excerpts, None), self.config)
        found = {user: self._note_verdict(results[user], message, user, door, envelope, seconds) for user in users}
        judgements = [None if name is None else found[name] for name in names]
        return copies_of(message, envelope, door, judgements, self.config)

    def record(self, copies: Iterable[Copy]) -> None:
        for copy in copies:
            self.write_later(save_copies, copy)

    async def can_judge(self) -> bool:
        return isinstance((await self._judge.judge(Mail(PROBE), can_defer=False))[SHARED], Judged)

    def write_later[T](self, writer: Callable[[Engine, list[T]], object], row: T) -> None:
        self.journal.add(writer, row)

    async def call[T](self, work: Callable[[Engine, bytes], T], raw: bytes) -> T:
        answer: T = await self._calling(work, raw)
        return answer

    def _note_verdict(
        self,
        result: Judged | NbfilterdError,
        message: Summary,
        user: str,
        door: str,
        envelope: Envelope,
        seconds: float,
    ) -> Judgement:
        if isinstance(result, NbfilterdError):
            log.error("scoring-failed", door=door, queue_id=envelope.queue_id, user=user, cause=result)
            metrics.ERRORS.labels("scoring").inc()
        judgement = with_folder(FAILED if isinstance(result, NbfilterdError) else result.judgement, self.config.folders)
        verdict, reason = judgement.verdict, judgement.reason
        metrics.SCORING_SECONDS.observe(seconds)
        _verdict_metric(door, verdict, reason).inc()
        log.info(
            "verdict",
            door=door,
            queue_id=envelope.queue_id,
            user=user,
            verdict=verdict,
            score=f"{judgement.score:.4f}",
            robinson=f"{judgement.robinson:.4f}",
            reason=reason,
            message_id=message.message_id,
        )
        return judgement

    def _note_lesson(self, taught: Taught) -> None:
        self.usage.lessons.set(time.monotonic())
        message = {"user": taught.user, "message": taught.identity.hex(), "outcome": taught.outcome}
        if taught.label is None:
            log.info("lesson", **message)
            return
        log.info("lesson", **message, label=taught.label, origin=taught.origin)
        metrics.LESSONS.labels(taught.label, taught.origin).inc()
        if taught.correction:
            metrics.CORRECTIONS.labels(taught.correction).inc()
