"""Which doors a config names, their sockets, and starting and stopping them. A new door is one line here."""

import asyncio
import socket
from collections.abc import Collection, Mapping
from contextlib import AsyncExitStack, ExitStack
from importlib import import_module
from typing import NamedTuple

from nbfilterd.common import log
from nbfilterd.config import Config
from nbfilterd.config.doors import default_lmtp
from nbfilterd.config.listener import Listener
from nbfilterd.doors.listen import bound
from nbfilterd.engine.service import Service

FINISH_SECONDS = 30.0


class DoorSpec(NamedTuple):
    """Equal parts need no restart. Doors are imported by name, as each costs memory."""

    module: str
    function: str
    settings: object
    read_at_start: object = None
    is_for_workers: bool = True  # else the supervisor serves it

    @property
    def socket_settings(self) -> object:
        """While these stay the same, so does the socket. None if the door does not listen."""
        settings = self.settings
        return (settings.address, settings.owner, settings.mode) if isinstance(settings, Listener) else None


def doors_of(config: Config) -> dict[str, DoorSpec]:
    mailbox_settings = (config.folders, config.users, config.scoring.observe)
    parts = {
        "milter": DoorSpec("nbfilterd.doors.milter", "serve", config.milter),
        "lmtp": DoorSpec("nbfilterd.doors.smtp", "serve_lmtp", config.lmtp),
        "smtp": DoorSpec("nbfilterd.doors.smtp", "serve_smtp", config.smtp),
        "spamd": DoorSpec("nbfilterd.doors.spamd", "serve", config.spamd),
        "imap": DoorSpec("nbfilterd.doors.imap", "serve", config.imap, mailbox_settings, is_for_workers=False),
        "maildir": DoorSpec("nbfilterd.doors.maildir", "serve", config.maildir, mailbox_settings, is_for_workers=False),
        "imap_master": DoorSpec(
            "nbfilterd.doors.imap",
            "serve_master",
            config.imap_master,
            (config.users, config.imap),
            is_for_workers=False,
        ),
        "web": DoorSpec("nbfilterd.doors.web", "serve", config.web, is_for_workers=False),
    }
    named = {name: part for name, part in parts.items() if part.settings}
    return named or {"lmtp": parts["lmtp"]._replace(settings=default_lmtp())}


class Listeners:
    """The master holds them, so that a client waits, and is not refused, while a process is replaced."""

    def __init__(self) -> None:
        self.sockets: dict[str, socket.socket] = {}
        self._bound: dict[str, tuple[object, ExitStack]] = {}

    def keep(self, wanted: Mapping[str, DoorSpec]) -> list[str]:
        """Close all others, and name them."""
        kept = {(name, door.socket_settings) for name, door in wanted.items()}
        unwanted = [name for name, (settings, _) in self._bound.items() if (name, settings) not in kept]
        for name in unwanted:
            del self.sockets[name]
            self._bound.pop(name)[1].close()
        return unwanted

    def open(self, wanted: Mapping[str, DoorSpec]) -> None:
        for name, door in wanted.items():
            if isinstance(door.settings, Listener) and name not in self.sockets:
                stack = ExitStack()
                self.sockets[name] = stack.enter_context(bound(door.settings))
                self._bound[name] = door.socket_settings, stack
                log.info("listening", door=name, address=door.settings.listen)


class RunningDoors:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._running: dict[str, tuple[DoorSpec, AsyncExitStack]] = {}
        self._changing = asyncio.Lock()
        self._stopping: set[asyncio.Task[None]] = set()

    async def match(self, names: Collection[str]) -> None:
        """Those that stop finish their mail beside their successors. Raises the fault of one that cannot start."""
        async with self._changing:
            wanted = {name: door for name, door in doors_of(self._service.config).items() if name in names}
            watchers = []  # of which there must never be two
            for name, (door, stack) in list(self._running.items()):
                if wanted.get(name) != door:
                    del self._running[name]
                    self._stopping.add(task := asyncio.create_task(_stop(name, stack)))
                    task.add_done_callback(self._stopping.discard)
                    watchers += [] if door.socket_settings else [task]
            await (asyncio.wait(watchers) if watchers else asyncio.sleep(0))  # a listener closes at the first turn
            for name, door in wanted.items():
                if name not in self._running:
                    stack = AsyncExitStack()
                    serve = getattr(import_module(door.module), door.function)
                    await stack.enter_async_context(serve(door.settings, self._service))
                    self._running[name] = door, stack

    async def close(self) -> None:
        """Stop all, and wait for the mail in hand, but no longer than the master will."""
        await self.match(())
        if self._stopping:
            await asyncio.wait(self._stopping, timeout=FINISH_SECONDS)


async def _stop(name: str, stack: AsyncExitStack) -> None:
    try:
        await stack.aclose()
    except Exception as fault:
        log.error("stop-failed", part=name, cause=log.cause(fault))
