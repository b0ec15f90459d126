"""What the daemon offers a door. A door is an async context manager: `serve(settings, service)`.

Entering it starts; leaving it stops taking mail and finishes the mail in hand.
"""

import socket
from collections.abc import Callable, Iterable
from typing import Protocol

from nbfilterd.common.domain import Envelope, Judgement
from nbfilterd.common.usage import Usage
from nbfilterd.config import Config
from nbfilterd.engine.core import Engine
from nbfilterd.engine.deliveries.record import Copy


class Service(Protocol):
    @property
    def config(self) -> Config:
        """The settings in force. A reload replaces them, so read this anew for each message."""

    @property
    def engine(self) -> Engine:
        """Lessons and the store, for the supervisor's doors. Its calls block: make them from a thread."""

    @property
    def usage(self) -> Usage:
        """What all of the daemon's processes have in hand."""

    def listener(self, door: str) -> socket.socket:
        """The door's listening socket, on which other processes may accept too. The caller closes it."""

    async def judge(self, raw: bytes, envelope: Envelope, door: str) -> list[Judgement | None]:
        """Judge, then log, count and record. One for each recipient; None if they opted out.

        On any failure, or if scoring takes longer than the deadline, the answer has `reason=error`. At a door that can
        defer, it raises Overloaded for a message that would pass the deadline only by waiting for its turn.
        """

    async def judge_copies(self, raw: bytes, envelope: Envelope, door: str) -> list[Copy | None]:
        """As `judge`, for a door whose mail may yet be deferred or refused. It must `record` the copies itself."""

    def record(self, copies: Iterable[Copy]) -> None:
        """Count them, and keep them for `trace` and the review page. Waits for nothing."""

    def write_later[T](self, writer: Callable[[Engine, list[T]], object], row: T) -> None:
        """Have the supervisor call `writer`, a module's function, with this row among others. Call it on the loop.

        It tries again while that raises StoreUnavailable. A crash may lose the last second's rows.
        """

    async def call[T](self, work: Callable[[Engine, bytes], T], raw: bytes) -> T:
        """Have the supervisor do `work` with a message, such as learn it. `work` is pickled. Raises NbfilterdError."""
