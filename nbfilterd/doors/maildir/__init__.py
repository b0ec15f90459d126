"""The Maildir watch: learn from the moves that users make in Maildirs on this machine. It never sorts."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from nbfilterd.common import log
from nbfilterd.config.mailboxes import MaildirWatch
from nbfilterd.config.maildir_path import MaildirPath
from nbfilterd.doors.maildir.watcher import Watcher
from nbfilterd.engine.service import Service

_START_SECONDS = 3
"""The daemon is ready once every Maildir has been looked at, or after this long."""

_STOP_SECONDS = 3


@asynccontextmanager
async def serve(settings: MaildirWatch, service: Service) -> AsyncIterator[None]:
    root = MaildirPath("watch", settings.watch).root
    if not os.access(root, os.R_OK | os.X_OK):  # the first delivery may be about to make it
        log.warning("maildir", cause=f"{root} is missing or closed to this user; waiting for it")
    watcher = Watcher(settings, service)
    watcher.start()
    try:
        await asyncio.to_thread(watcher.has_begun.wait, _START_SECONDS)
        yield
    finally:
        watcher.stop(_STOP_SECONDS)
        await asyncio.to_thread(watcher.join, 2 * _STOP_SECONDS)
