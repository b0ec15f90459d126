"""Listening sockets, and the rules that every door holds its clients to: who, how many, and for how long."""

import asyncio
import shutil
import socket
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from nbfilterd.common import log
from nbfilterd.common.domain import NbfilterdError
from nbfilterd.common.usage import Column
from nbfilterd.config.doors import Door
from nbfilterd.config.listener import Listener
from nbfilterd.engine.service import Service

BACKLOG = 1024
RECEIVING_GRACE_SECONDS = 2.0  # at a stop, for a message that is still coming in
READING_GRACE_SECONDS = 20.0  # and for a client to read its answer


@contextmanager
def bound(settings: Listener) -> Iterator[socket.socket]:
    """A listening socket. A Unix one has its owner and mode before anybody can connect, and is removed afterwards."""
    address = settings.address
    with ExitStack() as stack:
        try:
            if isinstance(address, Path):
                listener = stack.enter_context(socket.socket(socket.AF_UNIX))
                _make_folder(address.parent)
                _clear_the_way(address)
                listener.bind(str(address))
                stack.callback(address.unlink, missing_ok=True)
                _set_access(address, settings)
                listener.listen(BACKLOG)
            else:
                family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
                listener = stack.enter_context(socket.create_server(address, family=family, backlog=BACKLOG))
        except (OSError, LookupError) as fault:
            cause = str(getattr(fault, "strerror", None) or fault).partition(" (while")[0]
            raise NbfilterdError(f"cannot listen on {settings.listen}: {cause}") from None
        yield listener


def _make_folder(folder: Path) -> None:
    if not folder.exists():
        _make_folder(folder.parent)
        folder.mkdir()
        folder.chmod(0o755)  # whatever the umask: the socket's own mode is the guard


def _clear_the_way(path: Path) -> None:
    """Remove the socket file that a killed daemon left, and nothing else."""
    if path.is_socket():
        with socket.socket(socket.AF_UNIX) as probe, suppress(BlockingIOError):
            probe.setblocking(False)
            try:
                probe.connect(str(path))
            except ConnectionRefusedError:
                path.unlink()
    elif path.exists():
        raise FileExistsError("a file that is not a socket is in the way")


def _set_access(path: Path, settings: Listener) -> None:
    path.chmod(int(settings.mode, 8))
    user, _, group = (settings.owner or "").partition(":")
    try:
        if user:
            shutil.chown(path, user=user)
        if group:
            shutil.chown(path, group=group)
    except PermissionError:
        raise PermissionError(f"only root, or a member of the group, can give it to {settings.owner!r}") from None


class Client(asyncio.Protocol):
    """One connection. It sets `heard_at` whenever bytes arrive or it answers, and the two flags as they apply."""

    link: asyncio.Transport
    heard_at = 0.0  # by time.monotonic
    is_receiving = False  # part of a message has come
    is_working = False  # the client is waiting for us


class Clients:
    """A door's open connections in this process. `count` is that of all processes."""

    def __init__(self, door: str, settings: Door, count: Column) -> None:
        self._door, self._settings, self._count = door, settings, count
        self._open: set[Client] = set()

    def admit(self, client: Client, link: asyncio.BaseTransport, refusal: bytes = b"") -> bool:
        """Take the client on, or send it `refusal` and hang up."""
        client.link = link  # type: ignore[assignment]  # uvloop's transports only look like asyncio's
        client.heard_at = time.monotonic()
        if self._settings.allow and not ((peer := link.get_extra_info("peername")) and self._settings.admits(peer[0])):
            log.warning("client-refused", door=self._door, client=peer and peer[0], cause="not listed in allow")
        elif not self._count.take(1, self._settings.max_connections):
            log.warning("client-refused", door=self._door, cause="max_connections reached")
        else:
            self._open.add(client)
            return True
        client.link.write(refusal)
        link.close()
        return False

    def release(self, client: Client) -> None:
        if client in self._open:
            self._open.remove(client)
            self._count.add(-1)
            if client.is_receiving:
                log.warning("message-incomplete", door=self._door, cause="the connection ended before the message did")

    async def drop_idle(self) -> None:
        """One sweep for all, as a timer for each connection would cost more than reading its message."""
        limit = self._settings.idle_seconds
        while True:
            await asyncio.sleep(limit / 10)
            silent_since = time.monotonic() - limit
            for client in [each for each in self._open if each.heard_at < silent_since and not each.is_working]:
                log.warning("client-dropped", door=self._door, cause="idle_seconds passed")
                client.link.abort()

    async def finish(self) -> None:
        """Hang up on each client as soon as it has no mail in hand. The sender keeps whatever we did not answer.

        One that waits for us is never cut off: the next hop may have its message, and a retry would double it.
        """
        began = time.monotonic()
        while self._open:
            waited = time.monotonic() - began
            for client in [each for each in self._open if not each.is_working]:
                if time.monotonic() > max(began, client.heard_at) + READING_GRACE_SECONDS:
                    client.link.abort()
                elif not client.is_receiving or waited > RECEIVING_GRACE_SECONDS:
                    client.link.close()
            await asyncio.sleep(0.01)


@asynccontextmanager
async def accepting(
    door: str, settings: Door, service: Service, new_client: Callable[[Clients], Client]
) -> AsyncIterator[None]:
    """Serve connections until the block is left, then finish the mail in hand."""
    loop, clients = asyncio.get_running_loop(), Clients(door, settings, service.usage.connections[door])
    listener = service.listener(door)
    is_unix = listener.family == socket.AF_UNIX  # then its file is not ours to remove
    start = partial(loop.create_unix_server, cleanup_socket=False) if is_unix else loop.create_server
    sweeper = loop.create_task(clients.drop_idle())
    try:
        with closing(await start(lambda: new_client(clients), sock=listener, backlog=BACKLOG)):
            yield
    finally:
        sweeper.cancel()
        await clients.finish()
