"""The IMAP door: sort each account's new mail, and learn from what its user, or all of a server's, move."""

import asyncio
import ctypes
import os
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from nbfilterd.common.domain import Role, Verdict
from nbfilterd.config.mailboxes import Folders, ImapAccount, ImapMaster
from nbfilterd.doors.imap.client import ImapMessage
from nbfilterd.doors.imap.connect import check_settings, clear_errors, connected
from nbfilterd.doors.imap.layout import INBOX, Layout, decoded
from nbfilterd.doors.imap.master.users import accounts_by_user, list_logins
from nbfilterd.doors.imap.master.watcher import MasterWatcher
from nbfilterd.doors.imap.runner import AccountThread
from nbfilterd.doors.imap.state import Shutdown
from nbfilterd.engine.service import Service

__all__ = ["accounts_by_user", "check", "check_master", "locate", "newest_in_inbox", "serve", "serve_master"]

_START_SECONDS = 3
"""The daemon is ready once every account has been looked at, or has had this long to."""

_STOP_SECONDS = 5
_M_ARENA_MAX = -8


@asynccontextmanager
async def serve(accounts: tuple[ImapAccount, ...], service: Service) -> AsyncIterator[None]:
    for account in accounts:
        check_settings(account)
    async with _running(lambda shutdown: [AccountThread(account, service, shutdown) for account in accounts]):
        yield


@asynccontextmanager
async def serve_master(settings: ImapMaster, service: Service) -> AsyncIterator[None]:
    check_settings(settings.account(settings.username))
    async with _running(lambda shutdown: [MasterWatcher(settings, service, shutdown)]):
        yield


@asynccontextmanager
async def _running(make: Callable[[Shutdown], list[AccountThread | MasterWatcher]]) -> AsyncIterator[None]:
    _share_heaps()
    threads = make(shutdown := Shutdown())
    try:
        for thread in threads:
            thread.start()
        await _wait_until(lambda: all(thread.has_begun for thread in threads), _START_SECONDS)
        yield
    finally:
        shutdown.ask()
        if await _wait_until(lambda: not any(thread.is_alive() for thread in threads), _STOP_SECONDS):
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


def newest_in_inbox(account: ImapAccount, count: int) -> list[ImapMessage]:
    """The start of each, changing no flag. Raises NbfilterdError."""
    check_settings(account)
    with clear_errors(account), connected(account) as client:
        client.open(INBOX)
        return list(client.starts(client.newest(count)))


def locate(account: ImapAccount, folders: Folders, message_id: str) -> tuple[str, Role, bytes] | None:
    """The folder that holds this message, its role, and the message's start. Raises NbfilterdError."""
    with clear_errors(account), connected(account) as client:
        for folder in Layout(client, account.folders or folders).folders.values():
            if folder.role is not Role.IGNORED:
                client.open(folder.name)
                for message in client.starts(client.find("HEADER", "Message-ID", message_id)):
                    return decoded(folder.name), folder.role, message.raw
    return None


def check_master(settings: ImapMaster, folders: Folders) -> int:
    """List the users, and `check` the first one's mailbox. Returns how many there are."""
    names = list_logins(settings)
    check(settings.account(names[0]), folders)
    return len(names)


def _share_heaps() -> None:
    """By default glibc spreads threads over dozens of heaps, and each keeps the megabytes that it once needed."""
    with suppress(AttributeError):  # another C library
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 2)


async def _wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        await asyncio.sleep(0.01)
    return condition()
