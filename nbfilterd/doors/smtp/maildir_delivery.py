"""Delivery straight into Maildirs: whose Maildir, which folder, and what to answer. The disk is used from threads."""

import asyncio
import errno
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import Verdict
from nbfilterd.config.maildir_path import INBOX_DIRECTORIES, MaildirPath
from nbfilterd.doors.smtp.envelope import OK, Party, Reply
from nbfilterd.engine.placements.filings import Filing, note_filings
from nbfilterd.engine.service import Service
from nbfilterd.mailbox.maildir import names
from nbfilterd.mailbox.maildir.writing import write_message

MAX_WRITERS = 16

_UNKNOWN = Reply(550, "5.1.1 No such user here")
_FULL = Reply(452, "4.3.1 No room for the message; try again later")
_UNWRITABLE = Reply(451, "4.3.0 The mailbox cannot be written; try again later")


class Maildirs:
    """It keeps nothing between the steps of a transaction, so it is its own Delivery."""

    def __init__(self, path: MaildirPath, service: Service) -> None:
        self._path, self._service = path, service
        self._threads = ThreadPoolExecutor(MAX_WRITERS, "maildir")

    def begin(self, sender: Party) -> Maildirs:
        return self

    def end(self) -> None:
        pass

    def close(self) -> None:
        self._threads.shutdown(wait=False)

    async def add(self, recipients: list[Party]) -> list[Reply]:
        return [await self._on_disk(it, self._look_up) if self._path.is_per_user else OK for it in recipients]

    async def send(self, raw: bytes, filed_as: Verdict | None, recipients: list[Party]) -> list[Reply]:
        filings: list[Filing] = []
        replies = [await self._on_disk(it, partial(self._write, it, raw, filed_as, filings)) for it in recipients]
        for filing in filings:
            self._service.write_later(note_filings, filing)
        return replies

    async def _on_disk(self, recipient: Party, work: Callable[[Path], Reply]) -> Reply:
        if (home := self._home(recipient.address)) is None:
            return _UNKNOWN
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work, home)
        except OSError as fault:
            metrics.ERRORS.labels("delivery").inc()
            log.error("deferred", maildir=home / self._path.in_home, cause=log.cause(fault))
            return _FULL if fault.errno in (errno.ENOSPC, errno.EDQUOT) else _UNWRITABLE

    def _home(self, address: str) -> Path | None:
        users = self._service.config.users
        user = users.name(address)
        local, _, domain = user.rpartition("@") if "@" in user else (user, "", users.default_domain or "")
        return self._path.home(local, (domain or address.partition("@")[2]).lower())

    def _look_up(self, home: Path) -> Reply:
        try:
            if home.is_dir():
                return OK
        except OSError as fault:
            if fault.errno != errno.ENAMETOOLONG:
                raise
        with os.scandir(self._path.root) as homes:  # when a volume is missing, nobody is known to be unknown
            if next(homes, None) is None:
                raise FileNotFoundError(f"{self._path.root} is empty; is its volume mounted?")
        return _UNKNOWN

    def _write(
        self, recipient: Party, raw: bytes, filed_as: Verdict | None, filings: list[Filing], home: Path
    ) -> Reply:
        maildir, config = home / self._path.in_home, self._service.config
        directory = names.directory_for(maildir, filed_as, config.folders, self._path)
        root = self._path.root
        if not self._path.is_per_user:
            root = home = next(path for path in (maildir, *maildir.parents) if path.exists())
        write_message(root, home, maildir, directory, raw)
        # So that a rescue teaches, even if it comes before the watch has looked.
        if directory not in INBOX_DIRECTORIES and config.maildir:
            role = names.role_of_directory(directory, config.folders)
            filings.append(Filing.of(config.users.name(recipient.address), role.broad, raw))
        return OK._replace(folder=names.folder_name(directory))
