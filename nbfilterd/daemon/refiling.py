"""Carry out the moves that have been asked for, in whichever mailboxes this daemon can reach.

Each user's are made in a thread of their own, so a server that hangs holds up nobody else's, and no page.
"""

import asyncio
import threading
import time
from contextlib import suppress
from functools import partial
from typing import NoReturn

from nbfilterd.common.domain import NbfilterdError, StoreUnavailable
from nbfilterd.daemon.mailboxes import Mailboxes
from nbfilterd.engine.core import Engine
from nbfilterd.engine.deliveries import moves
from nbfilterd.engine.placements.lease import LeaseLost
from nbfilterd.engine.review.items import by_user
from nbfilterd.engine.review.listing import waiting_keys

MAX_USERS_AT_ONCE = 32
_LOOK_SECONDS = 1.0
_MEMORY_SECONDS = 30
_MAX_USERS_LOOKED_AT = 5


class Refiler:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._busy: set[str] = set()
        self._news = asyncio.Event()
        self._listing, self._forget_at = Mailboxes(engine), 0.0
        self._unreachable: set[str] = set()

    def wake(self) -> None:
        """Look for requests now. Those of other processes are found within a second."""
        self._news.set()

    def can_reach(self, user: str) -> bool:
        """Blocks."""
        return bool(self._mailboxes_of(user, is_urgent=True))

    def look_again(self, user: str) -> None:
        """A Maildir that is only delivered to has no watcher, which would see its mail go. Blocks."""
        config = self._engine.config
        if not (config.maildir or config.imap or config.imap_master) and (keys := waiting_keys(self._engine, user)):
            for owner, identities in list(by_user(keys).items())[:_MAX_USERS_LOOKED_AT]:
                moves.look_for(self._engine, owner, identities, self._mailboxes_of(owner, is_urgent=False))

    async def run(self) -> None:
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), _LOOK_SECONDS)
            self._news.clear()
            with suppress(StoreUnavailable):
                await asyncio.to_thread(self._begin, asyncio.get_running_loop())

    def _begin(self, loop: asyncio.AbstractEventLoop) -> None:
        for user in moves.due_users(self._engine):
            is_due = user not in self._busy and len(self._busy) < MAX_USERS_AT_ONCE
            if is_due and (mailboxes := self._mailboxes_of(user, is_urgent=False)):
                self._busy.add(user)
                threading.Thread(target=self._work, args=(user, mailboxes, loop), name="refiling", daemon=True).start()

    def _mailboxes_of(self, user: str, is_urgent: bool) -> list[moves.Opener]:
        """The site's listing is kept for a moment, but not for a user who is missing from it and may be new."""
        if time.monotonic() > self._forget_at or self._listing.config is not self._engine.config:
            self._listing, self._forget_at = Mailboxes(self._engine), time.monotonic() + _MEMORY_SECONDS
            self._unreachable.clear()
        try:
            if not self._listing.of(user) and (is_urgent or user not in self._unreachable):
                self._listing = Mailboxes(self._engine)
                self._unreachable.add(user)
            return self._listing.of(user)
        except NbfilterdError as fault:
            return [partial(_fail, fault)]

    def _work(self, user: str, mailboxes: list[moves.Opener], loop: asyncio.AbstractEventLoop) -> None:
        try:
            moves.carry_out(self._engine, user, mailboxes)
        except StoreUnavailable, LeaseLost:
            return
        finally:
            self._busy.discard(user)
        with suppress(RuntimeError):  # the daemon has stopped
            loop.call_soon_threadsafe(self.wake)  # more may have been asked for meanwhile


def _fail(fault: NbfilterdError) -> NoReturn:
    raise fault
