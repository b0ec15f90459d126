"""When to look again at unread mail: at once for a new wave, and for Unsure mail after the lessons have paused."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import StoreUnavailable
from nbfilterd.daemon.mailboxes import Mailboxes
from nbfilterd.daemon.refiling import Refiler
from nbfilterd.engine.core import Engine
from nbfilterd.engine.deliveries.moves import Opener
from nbfilterd.engine.deliveries.second_look import SecondLook
from nbfilterd.engine.judging.waves import WAVE_SECONDS

WAVE_POLL_SECONDS, UNSURE_POLL_SECONDS = 1.0, 5.0
"""How often each asks the store whether there is something to do."""

FRESH_SECONDS = 3 * 3600
"""Mail this new is looked at first, as a large site has too much unread mail to go through in seconds."""

_SWEEP_AGAIN_SECONDS = 3.0  # for copies that were on their way as the wave began
_MOST_PATIENCE_SECONDS = 120.0  # for the lessons to pause
_LEAST_REST_SECONDS, _REST_PER_SECOND = 20.0, 50  # after going through the unsure folders


class Sweeper:
    def __init__(self, engine: Engine, refiler: Refiler) -> None:
        self._engine, self._refiler, self._look = engine, refiler, SecondLook(engine)
        self._waves: set[str] = set()
        self._again_at: float | None = None
        self._news: object = None
        self._settled_with: object = None
        self._rest_until = time.monotonic()

    async def pull_fresh_copies(self) -> None:
        with suppress(StoreUnavailable):  # whoever follows the models has logged it
            running = await asyncio.to_thread(self._look.waves)
            if new := running - self._waves:
                for name in sorted(new):
                    log.info("wave", wave=name)
                await self._pull(FRESH_SECONDS)
                metrics.WAVES.inc(len(new))
                self._again_at = time.monotonic() + _SWEEP_AGAIN_SECONDS
            self._waves = running

    async def pull_other_copies(self) -> None:
        """A chore of its own, so that the next wave does not wait for it."""
        if (due := self._again_at) and time.monotonic() > due:
            with suppress(StoreUnavailable):
                await self._pull(WAVE_SECONDS)
                self._again_at = None if self._again_at == due else self._again_at

    async def settle_unsure(self) -> None:
        with suppress(StoreUnavailable):
            before, self._news = self._news, await asyncio.to_thread(self._look.news)
            began, wait = time.monotonic(), 0 if before == self._news else _MOST_PATIENCE_SECONDS
            if self._news != self._settled_with and began > self._rest_until + wait:
                await self._sweep(self._look.users_with_unsure_mail, self._look.settle_unsure)
                rest = max(_LEAST_REST_SECONDS, _REST_PER_SECOND * (time.monotonic() - began))
                self._settled_with, self._rest_until = self._news, time.monotonic() + rest

    async def _pull(self, seconds: float) -> None:
        await self._sweep(partial(self._look.recipients, seconds), partial(self._look.pull_waves, seconds))

    async def _sweep(self, users: Callable[[], list[str]], look: Callable[[str, Sequence[Opener]], bool]) -> None:
        mailboxes = Mailboxes(self._engine)
        for user in await asyncio.to_thread(users):
            if await asyncio.to_thread(lambda user: look(user, mailboxes.of(user)), user):
                self._refiler.wake()
