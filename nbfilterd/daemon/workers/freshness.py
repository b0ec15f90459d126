"""Keep a worker's models and lookup tables current without letting the store hold up mail.

The store is read on another thread. If it is slow or away, a model that is loaded goes on scoring.
"""

import itertools
import math
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from nbfilterd.common import log
from nbfilterd.common.domain import SHARED, StoreUnavailable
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
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self.lookups = LoadedLookups()
        self._reader = ThreadPoolExecutor(1)
        self._checked_at: dict[str, float] = {}
        self._pending: dict[str, tuple[Future[UserModels], float]] = {}
        self._lock = threading.Lock()
        self._is_away = False
        threading.Thread(target=self._tick, daemon=True).start()

    def view(self, user: str) -> UserModels:
        loaded = self.engine.models.loaded(user)
        age = time.monotonic() - self._checked_at.get(user, -math.inf)
        if loaded is not None and age < _FRESH_SECONDS:
            return loaded
        is_recent = loaded is not None and age < _STALE_SECONDS
        try:
            return self._check(user).result(self._patience(_BRIEF_WAIT_SECONDS if is_recent else _LONG_WAIT_SECONDS))
        except (TimeoutError, StoreUnavailable):
            if loaded is None:
                raise
            return loaded

    def expect_news(self) -> None:
        """The daemon has just learned something: the next message must see it."""
        self._checked_at = {}
        with self._lock:
            self._pending = {user: check for user, check in self._pending.items() if self._is_overdue(check[1])}

    def _patience(self, seconds: float) -> float:
        """Counted from the oldest unanswered question, so that a store that hangs is waited for only once."""
        now = time.monotonic()
        with self._lock:
            oldest = min((asked_at for _, asked_at in self._pending.values()), default=now)
        return seconds - (now - oldest)

    @staticmethod
    def _is_overdue(asked_at: float) -> bool:
        return asked_at < time.monotonic() - _LONG_WAIT_SECONDS

    def _check(self, user: str) -> Future[UserModels]:
        with self._lock:
            if user not in self._pending:
                self._pending[user] = self._reader.submit(self._read, user), time.monotonic()
            return self._pending[user][0]

    def _read(self, user: str) -> UserModels:
        began = time.monotonic()
        try:
            self.lookups.catch_up(self.engine.store)  # first, so that no model is ever loaded without them
            view = self.engine.models.current(user)
        except StoreUnavailable as fault:
            if not self._is_away:
                log.error("store-away", cause=fault)
            self._is_away = True
            raise
        finally:
            self._checked_at[user] = began
            with self._lock:
                self._pending.pop(user, None)
        if self._is_away:
            log.info("store-back")
        self._is_away = False
        return view

    def _tick(self) -> None:
        """Follow the shared model while no mail comes, so that it is there and current if the store goes away."""
        for tick in itertools.count(1):
            with suppress(Exception):  # `_read` has logged it
                shared = self._check(SHARED).result().shared
                if tick % _TICKS_PER_TIDYING == 0 and shared.is_due_a_snapshot:
                    self.engine.models.save(SHARED, shared)
            self.engine.models.drop_idle()
            self._checked_at = {}  # so the first message after a pause sees every lesson
            time.sleep(_TICK_SECONDS)
