"""The work that keeps the store in order while the daemon runs. The heavy part runs in a process of its own."""

import asyncio
import os
import socket
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import DAY, NbfilterdError, StoreUnavailable
from nbfilterd.common.parallel import on_every_core
from nbfilterd.daemon import second_look
from nbfilterd.daemon.journal import WRITE_SECONDS, Journal
from nbfilterd.daemon.refiling import Refiler
from nbfilterd.engine.core import Engine
from nbfilterd.engine.reports.review import ReviewService
from nbfilterd.engine.upkeep.expiry import expire
from nbfilterd.engine.upkeep.rebuild import prepare
from nbfilterd.engine.upkeep.records import Trimmer

RETRY_SECONDS = 5

_MEASURE_SECONDS = 30
_EXPIRE_SECONDS = 3600
_FIRST_EXPIRY_SECONDS = 60


def chores(service: ReviewService, journal: Journal, refiler: Refiler) -> list[Coroutine[Any, Any, None]]:
    """What the supervisor does for as long as it runs. A new chore is one line here."""
    sweeper = second_look.Sweeper(service.engine, refiler)
    return [
        every(WRITE_SECONDS, partial(journal.write, service.engine)),
        every(WRITE_SECONDS, partial(trim_records, Trimmer(service.engine)), first_after=0),
        refiler.run(),
        every(second_look.WAVE_POLL_SECONDS, sweeper.pull_fresh_copies),
        every(second_look.WAVE_POLL_SECONDS, sweeper.pull_other_copies),
        every(second_look.UNSURE_POLL_SECONDS, sweeper.settle_unsure),
        every(_MEASURE_SECONDS, partial(measure_store, service.engine), first_after=0),
        every(_EXPIRE_SECONDS, partial(expire_lessons, service), _FIRST_EXPIRY_SECONDS),
    ]


async def every(seconds: float, chore: Callable[[], Awaitable[object]], first_after: float | None = None) -> None:
    await asyncio.sleep(seconds if first_after is None else first_after)
    while True:
        try:
            await chore()
        except Exception as fault:
            log.error("upkeep-failed", cause=log.cause(fault))
            metrics.ERRORS.labels("upkeep").inc()
        await asyncio.sleep(seconds)


async def prepare_store(service: ReviewService) -> None:
    """Make or migrate it, and rebuild its models if the tokenizer or its options have changed."""
    if rebuilt := await service.run_job(partial(prepare, mapper=on_every_core)):
        log.info("rebuilt", models=len(rebuilt), lessons=sum(rebuilt.values()))


async def keep_preparing_store(service: ReviewService) -> None:
    while True:
        try:
            return await prepare_store(service)
        except NbfilterdError as fault:
            log.error("store-not-ready", cause=fault)
        await asyncio.sleep(RETRY_SECONDS)


async def expire_lessons(service: ReviewService) -> None:
    for user, lessons in (await service.run_job(_expire)).items():
        log.info("expired", user=user, lessons=lessons)


async def trim_records(trimmer: Trimmer) -> None:
    with suppress(StoreUnavailable):  # whoever follows the models has logged it
        await asyncio.to_thread(trimmer.step)


async def measure_store(engine: Engine) -> None:
    engine.models.drop_idle()
    metrics.STORE_BYTES.set(await asyncio.to_thread(engine.store.size))


def _expire(engine: Engine) -> dict[str, int]:
    """Of the daemons that share a store, one does it."""
    is_ours = engine.store.lease("expiry", f"{socket.gethostname()} {os.getppid()}", DAY / 48)
    return expire(engine, routine=True) if is_ours else {}
