"""The `Service` that doors call: scores through the workers, and logs and counts every verdict and lesson."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import TypeVar

from prometheus_client import Counter as Metric

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import FAILED, SHARED, Envelope, Judgement, Reason, Role, StoreUnavailable, Verdict
from nbfilterd.config import Config
from nbfilterd.daemon.recorder import Recorder
from nbfilterd.daemon.refiling import refile
from nbfilterd.daemon.workers.pool import PROBE, Pool
from nbfilterd.daemon.workers.worker import Failure, Scored, ScoreRequest
from nbfilterd.engine.core import Engine
from nbfilterd.engine.judging.recipients import judged_as
from nbfilterd.engine.learning.session import Taught
from nbfilterd.engine.reports.status import count_verdicts
from nbfilterd.mailbox.folders import with_folder

T = TypeVar("T")

MAX_UNSAVED_COUNTS = 100_000
"""While the store is away, the verdicts of further users go uncounted."""


@cache
def _verdict_metric(door: str, verdict: Verdict, reason: Reason) -> Metric:
    return metrics.VERDICTS.labels(door, verdict, reason)


class DaemonService:
    def __init__(self, config: Config, pool: Pool) -> None:
        self.engine = Engine(config, self._note_lesson)
        self.recorder = Recorder(self.engine)
        self._pool = pool
        self._lessons_taught = 0
        self._verdicts: Counter[tuple[str, str]] = Counter()

    @property
    def config(self) -> Config:
        return self.engine.config

    def configure(self, config: Config) -> None:
        self.engine.config = self._pool.config = config

    async def judge(self, raw: bytes, envelope: Envelope, door: str) -> list[Judgement | None]:
        began, names = time.perf_counter(), judged_as(envelope, self.config.users)
        users = tuple(dict.fromkeys(name for name in names if name is not None))
        if not users:
            return [None] * len(names)
        request = ScoreRequest(users, envelope, self._lessons_taught, self.recorder.settings is not None)
        answers = await self._pool.score(request, raw)
        found = {user: self._note_answer(answers[user], user, door, envelope.queue_id, began) for user in users}
        return [None if name is None else found[name] for name in names]

    def _note_answer(self, answer: Scored | Failure, user: str, door: str, queue_id: str, began: float) -> Judgement:
        if isinstance(answer, Failure):
            log.error("scoring-failed", door=door, queue_id=queue_id, user=user, cause=answer.fault)
            metrics.ERRORS.labels("scoring").inc()
            answer = Scored(FAILED, None)
        if answer.record:
            self.recorder.add(answer.record)
        judgement = with_folder(answer.judgement, self.config.folders)
        verdict, reason = judgement.verdict, judgement.reason
        metrics.SCORING_SECONDS.observe(time.perf_counter() - began)
        _verdict_metric(door, verdict, reason).inc()
        if judgement.is_judged and len(self._verdicts) < MAX_UNSAVED_COUNTS:
            self._verdicts[user, verdict] += 1
        log.info(
            "verdict",
            door=door,
            queue_id=queue_id,
            user=user,
            verdict=verdict,
            score=f"{judgement.score:.4f}",
            robinson=f"{judgement.robinson:.4f}",
            reason=reason,
        )
        return judgement

    async def is_healthy(self) -> bool:
        answers = await self._pool.score(ScoreRequest(lessons_taught=self._lessons_taught), PROBE)
        return isinstance(answers[SHARED], Scored)

    def refile(self, user: str, identity: bytes, role: Role) -> bool | None:
        return refile(self.engine, user, identity, role)

    async def run_job(self, work: Callable[[Engine], T]) -> T:
        return await self._pool.run_job(work)

    async def save_counts(self) -> None:
        """Verdicts are counted in memory and written now and then, so that mail never waits for the store."""
        verdicts, self._verdicts = self._verdicts, Counter()
        if verdicts:
            try:
                await asyncio.to_thread(count_verdicts, self.engine, verdicts)
            except StoreUnavailable:
                self._verdicts += verdicts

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
