"""What the daemon offers the review page, and the list of lessons that `history` prints."""

from collections.abc import Callable, Iterator
from typing import Protocol

from nbfilterd.config.mailboxes import ImapServer
from nbfilterd.engine.core import Engine
from nbfilterd.engine.review.items import unpacked
from nbfilterd.engine.service import Service
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.store import lessons
from nbfilterd.store.lessons import Lesson


class Refiling(Protocol):
    def wake(self) -> None:
        """Carry out the moves that have been asked for now, and not in a moment."""

    def can_reach(self, user: str) -> bool:
        """Whether this daemon may move the user's mail. Blocks."""

    def look_again(self, user: str) -> None:
        """See whether the user's waiting mail is still there, where it is within reach and nothing watches. Blocks."""


class ReviewService(Service, Protocol):
    """What the daemon offers the review page, beyond what every door gets."""

    @property
    def refiler(self) -> Refiling: ...

    def is_password(self, server: ImapServer, login: str, password: str) -> bool:
        """Raises NbfilterdError if the server cannot say. Blocks."""

    async def run_job[T](self, work: Callable[[Engine], T]) -> T:
        """Long work, in a process of its own. `work` is pickled."""

    async def trouble(self) -> str | None:
        """Why the daemon as a whole does not serve mail as it should just now, if it does not."""

    async def metrics_text(self) -> bytes:
        """Those of all the daemon's processes, in Prometheus's format."""


def learned_since(
    engine: Engine, users: tuple[str, ...], since: float, most: int | None
) -> Iterator[tuple[Lesson, Excerpt]]:
    """Newest first, a batch in memory at a time."""
    with engine.store.reading() as connection:
        found = dict.fromkeys(each for user in users for each in lessons.newest(connection, user, since, most))
        for lesson, packed in lessons.with_excerpts(connection, sorted(found, key=lambda it: -it.learned_at)[:most]):
            yield lesson, unpacked(packed)
