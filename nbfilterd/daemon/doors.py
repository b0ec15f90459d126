"""Which doors a config names, and starting and stopping them as it changes. A new door is one line here."""

import asyncio
from contextlib import AsyncExitStack
from importlib import import_module
from typing import NamedTuple

from nbfilterd.common import log
from nbfilterd.config import Config
from nbfilterd.config.doors import default_lmtp
from nbfilterd.engine.service import Service


class DoorSpec(NamedTuple):
    """Equal parts need no restart. Doors are imported by name, as each costs memory."""

    module: str
    function: str
    settings: object
    read_at_start: object = None


def doors_of(config: Config) -> dict[str, DoorSpec]:
    mailbox_settings = (config.folders, config.users, config.scoring.observe)
    parts = {
        "milter": DoorSpec("nbfilterd.doors.milter", "serve", config.milter),
        "lmtp": DoorSpec("nbfilterd.doors.smtp", "serve_lmtp", config.lmtp),
        "smtp": DoorSpec("nbfilterd.doors.smtp", "serve_smtp", config.smtp),
        "spamd": DoorSpec("nbfilterd.doors.spamd", "serve", config.spamd),
        "imap": DoorSpec("nbfilterd.doors.imap", "serve", config.imap, mailbox_settings),
        "maildir": DoorSpec("nbfilterd.doors.maildir", "serve", config.maildir, mailbox_settings),
        "web": DoorSpec("nbfilterd.doors.web", "serve", config.web),
    }
    named = {name: part for name, part in parts.items() if part.settings}
    return named or {"lmtp": parts["lmtp"]._replace(settings=default_lmtp())}


class RunningDoors:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._running: dict[str, tuple[DoorSpec, AsyncExitStack]] = {}

    async def match(self, wanted: dict[str, DoorSpec]) -> None:
        """Those that stop finish the mail in hand first. If one cannot start, its fault is raised."""
        stopping = [name for name, (part, _) in self._running.items() if wanted.get(name) != part]
        await asyncio.gather(*map(self._stop, stopping))
        for name, part in wanted.items():
            if name not in self._running:
                stack = AsyncExitStack()
                serve = getattr(import_module(part.module), part.function)
                await stack.enter_async_context(serve(part.settings, self._service))
                self._running[name] = part, stack

    async def _stop(self, name: str) -> None:
        _, stack = self._running.pop(name)
        try:
            await stack.aclose()
        except Exception as fault:
            log.error("stop-failed", part=name, cause=log.cause(fault))
