"""What the daemon offers a door. A door is an async context manager: `serve(settings, service)`.

Entering it binds or starts; leaving it stops taking mail and finishes the mail in hand.
"""

from collections.abc import Iterable
from typing import Protocol

from nbfilterd.common.domain import Envelope, Judgement
from nbfilterd.config import Config
from nbfilterd.engine.core import Engine
from nbfilterd.engine.deliveries.record import Copy


class Service(Protocol):
    @property
    def config(self) -> Config:
        """The settings in force. A reload replaces them, so read this anew for each message."""

    @property
    def engine(self) -> Engine:
        """Lessons and the store. Its calls block: make them from a thread, never on the event loop."""

    async def judge(self, raw: bytes, envelope: Envelope, door: str) -> list[Judgement | None]:
        """Judge in a worker process, then log, count and record. One for each recipient; None if they opted out.

        Never raises: on any failure, or past the deadline, the answer has `reason=error`.
        """

    async def judge_copies(self, raw: bytes, envelope: Envelope, door: str) -> list[Copy | None]:
        """As `judge`, for a door whose mail may yet be deferred or refused. It must `record` the copies itself."""

    def record(self, copies: Iterable[Copy]) -> None:
        """Count them, and keep them for `trace` and the review page. Waits for nothing."""

    async def is_healthy(self) -> bool:
        """Whether a message could be scored just now."""
