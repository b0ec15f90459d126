"""The work that keeps the store in order while the daemon runs. The heavy part runs in a process of its own."""

import asyncio
import os
import socket
from collections.abc import Awaitable, Callable
from functools import partial

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import DAY, NbfilterdError
from nbfilterd.common.parallel import on_every_core
from nbfilterd.daemon.workers.pool import Pool
from nbfilterd.engine.core import Engine
from nbfilterd.engine.upkeep.expiry import expire
from nbfilterd.engine.upkeep.rebuild import prepare

RETRY_SECONDS = 5


async def every(seconds: float, chore: Callable[[], Awaitable[object]], first_after: float | None = None) -> None:
    await asyncio.sleep(seconds if first_after is None else first_after)
    while True:
        try:
            await chore()
        except NbfilterdError as fault:
            log.error("upkeep-failed", cause=fault)
            metrics.ERRORS.labels("upkeep").inc()
        await asyncio.sleep(seconds)


async def prepare_store(pool: Pool) -> None:
    """Make or migrate it, and rebuild its models if the tokenizer or its options have changed."""
    if rebuilt := await pool.run_job(partial(prepare, mapper=on_every_core)):
        log.info("rebuilt", models=len(rebuilt), lessons=sum(rebuilt.values()))


async def keep_preparing_store(pool: Pool) -> None:
    while True:
        try:
            return await prepare_store(pool)
        except NbfilterdError as fault:
            log.error("store-not-ready", cause=fault)
        await asyncio.sleep(RETRY_SECONDS)


async def expire_lessons(pool: Pool) -> None:
    for user, lessons in (await pool.run_job(_expire)).items():
        log.info("expired", user=user, lessons=lessons)


async def measure_store(engine: Engine) -> None:
    engine.models.drop_idle()
    metrics.STORE_BYTES.set(await asyncio.to_thread(engine.store.size))


def _expire(engine: Engine) -> dict[str, int]:
    """Of the daemons that share a store, one does it."""
    is_ours = engine.store.lease("expiry", f"{socket.gethostname()} {os.getppid()}", DAY / 48)
    return expire(engine, routine=True) if is_ours else {}
