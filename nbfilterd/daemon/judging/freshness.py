"""Keep a process's models and lookup tables current without letting the store hold up mail.

The store is read on another thread. If it is slow or away, a model that is loaded goes on scoring.
"""

import asyncio
import itertools
import math
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from nbfilterd.common import log
from nbfilterd.common.domain import SHARED, NbfilterdError, StoreUnavailable
from nbfilterd.common.usage import Column
from nbfilterd.engine.core import Engine
from nbfilterd.engine.judging.lookups import LoadedLookups
from nbfilterd.engine.models.cache import UserModels

_FRESH_SECONDS = 0.25  # a model that was checked this recently is used as it is; a check costs as much as a message
_STALE_SECONDS = 0.8  # past this, a message waits for the store in earnest
_BRIEF_WAIT_SECONDS = 0.015
_LONG_WAIT_SECONDS = 3.0
_TICK_SECONDS = 1.0
_TICKS_PER_TIDYING = 60


class Freshness:
    def __init__(self, engine: Engine, lessons: Column) -> None:
        self._engine, self._lessons, self._lessons_seen = engine, lessons, 0.0
        self.lookups = LoadedLookups()
        self._reader = ThreadPoolExecutor(1, "store")
        self._reading_since = math.inf
        self._checked_at: dict[str, float] = {}
        self._pending: dict[str, asyncio.Future[UserModels | NbfilterdError]] = {}
        self._is_away = False
        self._ticking: asyncio.Task[None] | None = None

    async def models(self, user: str) -> UserModels:
        """Raises NbfilterdError if they are neither loaded nor to be had."""
        shared = await self._followed(SHARED)
        if user == SHARED or (end := self.lookups.model_end(user)) is None:
            return shared
        loaded = self._engine.models.loaded(user)
        if loaded and loaded.top.position.stamp == end and loaded.top.snapshot is None:  # a file may be damaged
            return loaded
        return await self._followed(user)

    async def _followed(self, user: str) -> UserModels:
        if (lessons := sum(self._lessons)) != self._lessons_seen:  # the next message must see what the daemon learned
            self._lessons_seen, self._checked_at = lessons, {}
            self._pending = self._pending if self._patience(_LONG_WAIT_SECONDS) <= 0 else {}
        checked_at = self._checked_at.get(user, -math.inf)
        loaded, age = self._engine.models.loaded(user), time.monotonic() - checked_at
        if loaded is not None and age < _FRESH_SECONDS:
            return loaded
        self._ticking = self._ticking or asyncio.create_task(self._tick())
        check = self._check(user)
        if loaded is not None and age < _STALE_SECONDS:
            await asyncio.wait([check], timeout=self._patience(_BRIEF_WAIT_SECONDS))
        else:
            while not check.done() and (patience := self._patience(_LONG_WAIT_SECONDS)) > 0:
                await asyncio.wait([check], timeout=patience)
        found = check.result() if check.done() else StoreUnavailable("the store does not answer")
        if not isinstance(found, NbfilterdError):
            return found
        if loaded is None:
            raise found
        return loaded

    @property
    def is_store_away(self) -> bool:
        return self._is_away or self._patience(_LONG_WAIT_SECONDS) <= 0

    def _patience(self, seconds: float) -> float:
        """Counted from the start of the read in hand: a store that hangs is waited for once, and a queue is no hang."""
        return seconds - max(0.0, time.monotonic() - self._reading_since)

    def _check(self, user: str) -> asyncio.Future[UserModels | NbfilterdError]:
        if user not in self._pending:
            self._pending[user] = asyncio.get_running_loop().run_in_executor(self._reader, self._read, user)
            self._pending[user].add_done_callback(partial(self._note_check, user, time.monotonic()))
        return self._pending[user]

    def _note_check(self, user: str, asked_at: float, check: asyncio.Future[UserModels | NbfilterdError]) -> None:
        if self._pending.get(user) is check:
            del self._pending[user]
            self._checked_at[user] = asked_at

    def _read(self, user: str) -> UserModels | NbfilterdError:
        self._reading_since = time.monotonic()
        try:
            self.lookups.catch_up(self._engine.store)  # first, so that no model is ever loaded without them
            models = self._engine.models.current(user)
        except Exception as fault:
            if not self._is_away:
                log.error("store-away", cause=fault)
            self._is_away = True
            return fault if isinstance(fault, NbfilterdError) else StoreUnavailable(log.cause(fault))
        finally:
            self._reading_since = math.inf
        if self._is_away:
            log.info("store-back")
        self._is_away = False
        return models

    async def _tick(self) -> None:
        """Follow the shared model while no mail comes, so that it is there and current if the store goes away."""
        for tick in itertools.count(1):
            await asyncio.sleep(_TICK_SECONDS)
            found = await self._check(SHARED)
            if tick % _TICKS_PER_TIDYING == 0 and isinstance(found, UserModels) and found.shared.is_due_a_snapshot:
                with suppress(NbfilterdError):
                    await asyncio.to_thread(self._engine.models.save, SHARED, found.shared)
            self._engine.models.drop_idle()
            self._checked_at = {}  # so the first message after a pause sees every lesson
