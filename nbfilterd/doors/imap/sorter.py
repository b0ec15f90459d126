"""An Observer that also sorts the inbox's new mail."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from nbfilterd.common.domain import Judgement, Verdict
from nbfilterd.config.mailboxes import ImapAccount
from nbfilterd.doors.imap.client import ImapClient
from nbfilterd.doors.imap.faults import Refused, Spot
from nbfilterd.doors.imap.filing import Filer, Judged
from nbfilterd.doors.imap.observer import Observer
from nbfilterd.engine.core import Engine
from nbfilterd.engine.placements.rule import Sighting
from nbfilterd.engine.placements.tracker import MoveTracker

_ACCOUNTS_ON_DAY_ONE = threading.Semaphore(2)  # bounds the memory that many new accounts take


class Host(Protocol):
    """The daemon, or the `sort` command."""

    @property
    def engine(self) -> Engine: ...

    def judge(self, raw: bytes, spot: Spot) -> Judgement: ...

    def check_in(self) -> None:
        """Raises if the work must end here."""


@contextmanager
def taking_turns(turns: threading.Semaphore, check_in: Callable[[], None]) -> Iterator[None]:
    while not turns.acquire(timeout=1):
        check_in()
    try:
        yield
    finally:
        turns.release()


class Sorter(Observer):
    def __init__(self, account: ImapAccount, host: Host, client: ImapClient) -> None:
        super().__init__(account, host.engine, client, host.check_in)
        self._host = host
        self.filer = Filer(account.name, self.user, host.engine, client, self.layout, self.progress)

    def begin(self) -> None:
        super().begin()
        if not self._engine.config.scoring.observe:
            for verdict in Verdict:
                try:
                    self.layout.provide(verdict)
                except Refused as refusal:
                    self.filer.note_refusal(refusal)

    def judge(self, sightings: list[Sighting[Spot]]) -> list[Judged]:
        by_spot = {seen.handle: seen for seen in sightings}
        return [(by_spot[spot], self._host.judge(raw, spot)) for spot, raw in self._load(list(by_spot))]

    def file(self, judged: list[Judged]) -> None:
        if self.filer.file(judged, self._commit) and not self.progress.is_day_one:
            self._confirm()

    def _take(self, sightings: list[Sighting[Spot]], tracker: MoveTracker[Spot], advance: Callable[[], None]) -> bool:
        judged = self.judge(tracker.report(sightings, sorting=True))
        advance()
        if judged:
            self.file(judged)
        return not judged

    def _tidy_up(self) -> bool:
        if not self.filer.has_moves_to_resume:
            return super()._tidy_up()
        self.filer.resume()
        self._confirm()
        return True

    def _confirm(self) -> None:
        """See our own moves arrive at once: until then, the user's next move of those messages is hard to read."""
        self._look_elsewhere(self.tracker(), everywhere=True)

    def _learn_day_one(self) -> None:
        with taking_turns(_ACCOUNTS_ON_DAY_ONE, self._check_in):
            super()._learn_day_one()
