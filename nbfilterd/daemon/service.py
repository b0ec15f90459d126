"""The `Service` that doors call: scores through the workers, and logs and counts every verdict and lesson."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from typing import TypeVar

from prometheus_client import Counter as Metric

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import FAILED, SHARED, Judgement, Reason, Role, StoreUnavailable, Verdict
from nbfilterd.config import Config
from nbfilterd.daemon.recorder import Recorder
from nbfilterd.daemon.refiling import refile
from nbfilterd.daemon.workers.link import settle_future
from nbfilterd.daemon.workers.pool import PROBE, Pool
from nbfilterd.daemon.workers.wire import Scored, ScoreRequest
from nbfilterd.daemon.workers.worker import Failure
from nbfilterd.engine.core import Engine
from nbfilterd.engine.learning.session import Taught
from nbfilterd.store import activity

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

    async def judge(self, raw: bytes, user: str, *, door: str, queue_id: str = "") -> Judgement:
        judged: asyncio.Future[Judgement] = asyncio.get_running_loop().create_future()
        self.submit(raw, user, partial(settle_future, judged), door=door, queue_id=queue_id)
        return await judged

    def submit(self, raw: bytes, user: str, then: Callable[[Judgement], None], *, door: str, queue_id: str) -> None:
        began = time.perf_counter()

        def conclude(answer: Scored | Failure) -> None:
            try:
                self._note_answer(answer, user, door, queue_id, began)
            finally:
                then(FAILED if isinstance(answer, Failure) else answer.judgement)

        self._pool.score(ScoreRequest(user, self._lessons_taught, self.recorder.settings is not None), raw, conclude)

    def _note_answer(self, answer: Scored | Failure, user: str, door: str, queue_id: str, began: float) -> None:
        if isinstance(answer, Failure):
            log.error("scoring-failed", door=door, queue_id=queue_id, user=user, cause=answer.fault)
            metrics.ERRORS.labels("scoring").inc()
            answer = Scored(FAILED, None)
        if answer.record:
            self.recorder.add(answer.record)
        judgement = answer.judgement
        verdict, reason, score, robinson, _ = judgement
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
            score=f"{score:.4f}",
            robinson=f"{robinson:.4f}",
            reason=reason,
        )

    async def is_healthy(self) -> bool:
        is_scored: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        request = ScoreRequest(SHARED, self._lessons_taught)
        self._pool.score(request, PROBE, lambda answer: settle_future(is_scored, isinstance(answer, Scored)))
        return await is_scored

    def refile(self, user: str, identity: bytes, role: Role) -> bool | None:
        return refile(self.engine, user, identity, role)

    async def run_job(self, work: Callable[[Engine], T]) -> T:
        return await self._pool.run_job(work)

    async def save_counts(self) -> None:
        """Verdicts are counted in memory and written now and then, so that mail never waits for the store."""
        verdicts, self._verdicts = self._verdicts, Counter()
        if verdicts:
            try:
                await asyncio.to_thread(self._write_counts, verdicts)
            except StoreUnavailable:
                self._verdicts += verdicts

    def _write_counts(self, verdicts: Counter[tuple[str, str]]) -> None:
        with self.engine.store.writing() as connection:
            activity.add(connection, verdicts)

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
