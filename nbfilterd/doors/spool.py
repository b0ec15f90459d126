"""Mail in hand, within the daemon's budget of memory and disk.

A message comes into memory while it is small and there is room, and else into a file without a name. Once it is whole,
it waits for room to be worked on. Large and small mail have shares of their own, so that neither can starve the other.
"""

import asyncio
import io
import os
import tempfile
import time
from collections.abc import Iterable
from functools import lru_cache
from typing import BinaryIO

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import Overloaded
from nbfilterd.common.usage import Column
from nbfilterd.engine.service import Service

LARGE_BYTES = 1 << 20
COPIES = 3
"""The most that there are of a message at once: as it came, as it is stamped, and on its way to another process."""

_ARRIVING_SHARE, _SMALL_SHARE = 1 / 8, 1 / 4  # of `memory_mb`; what is arriving counts among the small
_POLL_SECONDS = 0.02
_TURN_SECONDS = 0.003
_WORK_SECONDS, _REST_SECONDS = 0.02, 0.002


class Spool:
    """One message. Whatever happens, `close` must follow."""

    def __init__(self, service: Service) -> None:
        self._usage, self._limits = service.usage, service.config.daemon
        self._pieces: list[bytes] = []
        self._file: BinaryIO | None = None
        self._held: dict[Column, float] = {}
        self._fault: Overloaded | None = None
        self.size = 0

    def write(self, piece: bytes) -> None:
        """Never raises: without room the rest is dropped, and `read` says so."""
        self.size += len(piece)
        if self._fault:
            return
        arriving_bytes = _ARRIVING_SHARE * (self._limits.memory_mb << 20)
        is_small = self._file is None and self.size <= LARGE_BYTES
        self._pieces.append(piece)
        if not (is_small and self._take(self._usage.small_mail_bytes, COPIES * len(piece), arriving_bytes)):
            try:
                self._spill()
            except OSError as fault:
                self.close()
                self._fault = _unspooled(fault)

    async def read(self, deadlines: int = 1) -> bytes:
        """The whole message, once. Raises Overloaded if there was no room for it, or is none in time."""
        if self._file is None and not self._fault:
            raw, self._pieces = b"".join(self._pieces), []
            return raw
        deadline = time.monotonic() + deadlines * self._limits.deadline_seconds
        while not (self._fault or self._take_room()):
            if time.monotonic() > deadline:
                self._fault = Overloaded("other mail fills [daemon] memory_mb")
            await asyncio.sleep(_POLL_SECONDS)
        if self._fault or self._file is None:
            raise self._fault or Overloaded("the client has gone")
        file, self._file = self._file, None
        try:
            return await asyncio.to_thread(_read_and_close, file)
        except OSError as fault:
            raise _unspooled(fault) from None
        finally:
            self._give_back(self._usage.spooled_bytes)

    def close(self) -> None:
        self._pieces, self._fault = [], self._fault or Overloaded("the client has gone")
        if self._file:
            self._file.close()
            self._file = None
        for column in list(self._held):
            self._give_back(column)

    def _spill(self) -> None:
        unwritten = memoryview(b"".join(self._pieces))
        if not self._take(self._usage.spooled_bytes, len(unwritten), self._limits.spool_mb << 20):
            raise OSError(0, "other mail fills [daemon] spool_mb")
        # Not /tmp, which is often kept in memory.
        self._file = self._file or tempfile.TemporaryFile(buffering=0, dir=os.environ.get("TMPDIR") or "/var/tmp")  # noqa: SIM115
        while unwritten:
            unwritten = unwritten[self._file.write(unwritten) :]
        self._pieces = []
        self._give_back(self._usage.small_mail_bytes)

    def _take_room(self) -> bool:
        """A message that is too large for its share has it all to itself, or it could never pass."""
        is_small, budget = self.size <= LARGE_BYTES, self._limits.memory_mb << 20
        column = self._usage.small_mail_bytes if is_small else self._usage.large_mail_bytes
        share = budget * (_SMALL_SHARE if is_small else 1 - _SMALL_SHARE)
        return self._take(column, min(COPIES * self.size, share), share)

    def _take(self, column: Column, amount: float, limit: float) -> bool:
        if is_taken := column.take(amount, limit):
            self._held[column] = self._held.get(column, 0) + amount
        return is_taken

    def _give_back(self, column: Column) -> None:
        column.add(-self._held.pop(column, 0))


def _unspooled(fault: OSError) -> Overloaded:
    return Overloaded(f"the message cannot be spooled: {fault.strerror or log.cause(fault)}")


def _read_and_close(file: BinaryIO) -> bytes:
    with file:
        file.seek(0)
        return file.read()


def note_overload(door: str, service: Service, fault: Overloaded) -> None:
    """For a door that defers a message because of it."""
    service.usage.overloaded_at.set(time.monotonic())
    metrics.ERRORS.labels("overload").inc()
    log.warning("deferred", door=door, cause=fault)


async def take_turn() -> None:
    """Call it between the pieces of a large message. The loop sees to every other client before any piece more."""
    turns = _turns(asyncio.get_running_loop())
    async with turns.lock:
        if time.monotonic() < turns.rest_at:
            await asyncio.sleep(0)
        else:  # a loop that never waits starves the threads, and other mail waits for the one that reads the store
            await asyncio.sleep(_REST_SECONDS)
            turns.rest_at = time.monotonic() + _WORK_SECONDS


async def joined(pieces: Iterable[bytes | memoryview]) -> bytes:
    """For pieces that take time to make."""
    whole = io.BytesIO()  # which grows in place, and hands its bytes over without a copy
    until = time.monotonic() + _TURN_SECONDS
    for piece in pieces:
        whole.write(piece)
        if time.monotonic() > until:
            await take_turn()
            until = time.monotonic() + _TURN_SECONDS
    return whole.getvalue()


class _Turns:
    def __init__(self) -> None:
        self.lock, self.rest_at = asyncio.Lock(), 0.0


@lru_cache(maxsize=4)
def _turns(_: asyncio.AbstractEventLoop) -> _Turns:
    return _Turns()
