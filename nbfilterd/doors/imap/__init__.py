"""The IMAP door: sort each account's new mail, and learn from what its user moves."""

import asyncio
import ctypes
import os
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from nbfilterd.common.domain import Verdict
from nbfilterd.config.mailboxes import Folders, ImapAccount
from nbfilterd.doors.imap.connect import check_settings, clear_errors, connected
from nbfilterd.doors.imap.layout import INBOX, Layout
from nbfilterd.doors.imap.runner import AccountThread, Shutdown
from nbfilterd.engine.service import Service

__all__ = ["check", "serve"]

_START_SECONDS = 3
"""The daemon is ready once every account has been looked at, or has had this long to."""

_STOP_SECONDS = 5
_M_ARENA_MAX = -8


@asynccontextmanager
async def serve(accounts: tuple[ImapAccount, ...], service: Service) -> AsyncIterator[None]:
    for account in accounts:
        check_settings(account)
    _share_heaps()
    shutdown = Shutdown()
    runners = [AccountThread(account, service, shutdown) for account in accounts]
    try:
        for runner in runners:
            runner.start()
        await _wait_until(lambda: all(runner.has_begun for runner in runners), _START_SECONDS)
        yield
    finally:
        shutdown.ask()
        if await _wait_until(lambda: not any(runner.is_alive() for runner in runners), _STOP_SECONDS):
            os.close(shutdown.wake_up)
        shutdown.overdue.set()


def check(account: ImapAccount, folders: Folders) -> None:
    """Log in and look at the folders, changing nothing. Raises NbfilterdError at the first fault."""
    check_settings(account)
    with clear_errors(account), connected(account) as client:
        layout = Layout(client, account.folders or folders)
        for verdict in Verdict:
            layout.target(verdict)
        client.open(INBOX)


def _share_heaps() -> None:
    """By default glibc spreads threads over dozens of heaps, and each keeps the megabytes that it once needed."""
    with suppress(AttributeError):  # another C library
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 2)


async def _wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(0.01)
    return condition()
