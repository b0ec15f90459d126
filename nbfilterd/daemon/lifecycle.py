"""The daemon from start to stop. SIGHUP reloads the config, and a bad one keeps the old. SIGTERM finishes the mail."""

import asyncio
import resource
import signal
from collections.abc import Callable, Coroutine
from contextlib import closing, suppress
from functools import partial
from typing import Any

import uvloop

from nbfilterd.common import log
from nbfilterd.common.domain import NbfilterdError, StoreUnavailable
from nbfilterd.config import Config
from nbfilterd.daemon import logs, recorder, upkeep
from nbfilterd.daemon.doors import RunningDoors, doors_of
from nbfilterd.daemon.notify import notify, watchdog_seconds
from nbfilterd.daemon.service import DaemonService
from nbfilterd.daemon.workers.fork_server import ForkServer
from nbfilterd.daemon.workers.pool import Pool
from nbfilterd.engine.core import Engine
from nbfilterd.engine.learning.prepared import prepare_all
from nbfilterd.engine.upkeep.rebuild import wanted_tokenizer

MAX_OPEN_FILES = 65_536

_MEASURE_SECONDS = 30
_EXPIRE_SECONDS = 3600
_FIRST_EXPIRY_SECONDS = 60
_LAST_SAVE_SECONDS = 3

_WARM_UP = b"From: a@example.org\nContent-Type: text/html\n\n<a href='https://example.org/'>Hello</a>\n"


def run(config: Config, load_config: Callable[[], Config]) -> None:
    logs.set_up(config.daemon.log_level)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MAX_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, MAX_OPEN_FILES)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    # This finds faults in the text options, and loads before the fork what every worker would load after it.
    prepare_all([_WARM_UP], wanted_tokenizer(Engine(config)))
    with closing(ForkServer()) as fork_server:
        uvloop.run(_main(fork_server, config, load_config))


async def _main(fork_server: ForkServer, config: Config, load_config: Callable[[], Config]) -> None:
    daemon = _Daemon(Pool(fork_server, config), config)
    running = asyncio.create_task(daemon.run(load_config))
    for stopping in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(stopping, running.cancel)
    try:
        with suppress(asyncio.CancelledError):
            await running
    finally:
        await daemon.stop()


class _Daemon:
    def __init__(self, pool: Pool, config: Config) -> None:
        self._pool = pool
        self._service = DaemonService(config, pool)
        self._parts = RunningDoors(self._service)
        self._chores: set[asyncio.Task[None]] = set()

    async def run(self, load_config: Callable[[], Config]) -> None:
        reload_asked = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, reload_asked.set)
        await self._start()
        while await reload_asked.wait():
            reload_asked.clear()
            try:
                await self._reload(load_config())
                log.info("reloaded")
            except NbfilterdError as fault:
                log.error("reload-refused", cause=fault, effect="the old config stays in force")

    async def stop(self) -> None:
        notify("STOPPING=1")
        await self._parts.match({})
        for chore in self._chores:
            chore.cancel()
        await asyncio.gather(*self._chores, return_exceptions=True)
        with suppress(TimeoutError):
            async with asyncio.timeout(_LAST_SAVE_SECONDS):
                await self._service.recorder.save()
        await self._pool.close()
        self._service.engine.store.close()

    async def _start(self) -> None:
        pool, service = self._pool, self._service
        try:
            await upkeep.prepare_store(pool)
        except StoreUnavailable:  # mail must flow all the same
            self._begin(upkeep.keep_preparing_store(pool))
        pool.start()
        parts = doors_of(service.config)
        await self._parts.match(parts)
        self._begin(service.refiler.run())
        self._begin(upkeep.every(recorder.SAVE_SECONDS, service.recorder.save, first_after=0))
        self._begin(upkeep.every(_MEASURE_SECONDS, partial(upkeep.measure_store, service.engine), first_after=0))
        self._begin(upkeep.every(_EXPIRE_SECONDS, partial(upkeep.expire_lessons, pool), _FIRST_EXPIRY_SECONDS))
        if seconds := watchdog_seconds():
            self._begin(upkeep.every(seconds / 4, self._feed_watchdog))
        notify("READY=1")
        log.info("ready", parts=" ".join(parts), store=service.engine.store.name)

    async def _reload(self, config: Config) -> None:
        old = self._service.config
        if config.store.db != old.store.db:
            raise NbfilterdError("a change of store needs a restart")
        wanted_tokenizer(Engine(config))
        self._service.configure(config)
        try:
            await self._parts.match(doors_of(config))
        except NbfilterdError:
            self._service.configure(old)
            await self._parts.match(doors_of(old))
            raise
        logs.set_up(config.daemon.log_level)
        self._begin(upkeep.keep_preparing_store(self._pool))

    async def _feed_watchdog(self) -> None:
        """Proves that the event loop turns. A store that is away is no reason for a restart, which would not help."""
        notify("WATCHDOG=1")

    def _begin(self, chore: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(chore)
        self._chores.add(task)
        task.add_done_callback(self._chores.discard)
