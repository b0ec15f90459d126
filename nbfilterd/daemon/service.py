"""The `Service` that doors call: scores through the workers, and logs and counts every verdict and lesson."""

import time
from collections.abc import Callable, Iterable
from functools import cache
from typing import TypeVar

from prometheus_client import Counter as Metric

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import FAILED, SHARED, Envelope, Judgement, Reason, Verdict
from nbfilterd.config import Config
from nbfilterd.daemon.recorder import Recorder
from nbfilterd.daemon.refiling import Refiler
from nbfilterd.daemon.workers.pool import PROBE, Pool
from nbfilterd.daemon.workers.worker import Failure, Scored, ScoreRequest
from nbfilterd.engine.core import Engine
from nbfilterd.engine.deliveries.record import Copy, Summary, copies_of, summarise
from nbfilterd.engine.judging.recipients import judged_as
from nbfilterd.engine.learning.session import Taught
from nbfilterd.mailbox.folders import with_folder

T = TypeVar("T")


@cache
def _verdict_metric(door: str, verdict: Verdict, reason: Reason) -> Metric:
    return metrics.VERDICTS.labels(door, verdict, reason)


class DaemonService:
    def __init__(self, config: Config, pool: Pool) -> None:
        self.engine = Engine(config, self._note_lesson)
        self.recorder = Recorder(self.engine)
        self.refiler = Refiler(self.engine)
        self._pool = pool
        self._lessons_taught = 0

    @property
    def config(self) -> Config:
        return self.engine.config

    def configure(self, config: Config) -> None:
        self.engine.config = self._pool.config = config

    async def judge(self, raw: bytes, envelope: Envelope, door: str) -> list[Judgement | None]:
        copies = await self.judge_copies(raw, envelope, door)
        self.record(filter(None, copies))
        return [copy.judgement if copy else None for copy in copies]

    async def judge_copies(self, raw: bytes, envelope: Envelope, door: str) -> list[Copy | None]:
        began, names = time.perf_counter(), judged_as(envelope, self.config.users)
        users = tuple(dict.fromkeys(name for name in names if name is not None))
        if not users:
            return [None] * len(names)
        answers = await self._pool.score(ScoreRequest(users, envelope, self._lessons_taught), raw)
        read = (answer.message for answer in answers.values() if isinstance(answer, Scored))
        message = next(read, None) or summarise(raw, None, self.config)
        found = {
            user: self._note_answer(answers[user], user, door, envelope.queue_id, message, began) for user in users
        }
        return copies_of(
            message, envelope, door, [None if name is None else found[name] for name in names], self.config
        )

    def record(self, copies: Iterable[Copy]) -> None:
        self.recorder.add(copies)

    def _note_answer(
        self, answer: Scored | Failure, user: str, door: str, queue_id: str, message: Summary, began: float
    ) -> Judgement:
        if isinstance(answer, Failure):
            log.error("scoring-failed", door=door, queue_id=queue_id, user=user, cause=answer.fault)
            metrics.ERRORS.labels("scoring").inc()
            answer = Scored(FAILED, message)
        judgement = with_folder(answer.judgement, self.config.folders)
        verdict, reason = judgement.verdict, judgement.reason
        metrics.SCORING_SECONDS.observe(time.perf_counter() - began)
        _verdict_metric(door, verdict, reason).inc()
        log.info(
            "verdict",
            door=door,
            queue_id=queue_id,
            user=user,
            verdict=verdict,
            score=f"{judgement.score:.4f}",
            robinson=f"{judgement.robinson:.4f}",
            reason=reason,
            message_id=message.message_id,
        )
        return judgement

    async def is_healthy(self) -> bool:
        answers = await self._pool.score(ScoreRequest(lessons_taught=self._lessons_taught), PROBE)
        return isinstance(answers[SHARED], Scored)

    async def run_job(self, work: Callable[[Engine], T]) -> T:
        return await self._pool.run_job(work)

    def _note_lesson(self, taught: Taught) -> None:
        self._lessons_taught += 1
        message = {"user": taught.user, "message": taught.identity.hex(), "outcome": taught.outcome}
        if taught.label is None:
            log.info("lesson", **message)
            return
        log.info("lesson", **message, label=taught.label, origin=taught.origin)
        metrics.LESSONS.labels(taught.label, taught.origin).inc()
        if taught.correction:
            metrics.CORRECTIONS.labels(taught.correction).inc()
