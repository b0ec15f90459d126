"""One connection's work on one account: report what the user did, and sort what is new.

Progress is stored only after the work that it stands for, and all of that work may be repeated, so the process can
die at any point. After any exception, make a new Sorter.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

from msgspec import msgpack

from nbfilterd.common.batches import batches
from nbfilterd.common.domain import Judgement, Role, Verdict
from nbfilterd.config.mailboxes import ImapAccount
from nbfilterd.doors.imap.client import ImapClient, Refused
from nbfilterd.doors.imap.filing import Filer, Judged
from nbfilterd.doors.imap.follow import Follower, Spot
from nbfilterd.doors.imap.layout import INBOX, Folder, Layout
from nbfilterd.doors.imap.progress import Progress
from nbfilterd.engine.core import Engine
from nbfilterd.engine.placements.marks import Filing, Mark
from nbfilterd.engine.placements.rule import Event, Sighting
from nbfilterd.engine.placements.tracker import MoveTracker

MESSAGES_PER_STEP = 100
"""A folder's backlog is taken this much at a time, so that it never keeps new mail waiting for long."""

_ACCOUNTS_ON_DAY_ONE = threading.Semaphore(2)  # bounds the memory that many new accounts take
_QUIET_SAVE_SECONDS = 3600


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


class Sorter:
    def __init__(self, account: ImapAccount, host: Host, client: ImapClient) -> None:
        engine = host.engine
        self._host, self._client = host, client
        self.user = engine.config.users.name(account.name)
        self.layout = Layout(client, account.folders or engine.config.folders)
        self._mark = Mark(engine, self.user, f"imap progress {account.name.lower()}", Progress)
        self.progress = self._mark.load() or Progress(looked_at=int(time.time()))
        self._saved, self._saved_at = msgpack.encode((self.progress.cursors, self.progress.moves)), 0.0
        self._openings_when_done: int | None = None  # tells that the inbox has stayed open since it had no news
        self._has_looked = False
        self.follower = Follower(client, self.layout, self.progress)
        self.filer = Filer(account.name, self.user, engine, client, self.layout, self.progress)

    def begin(self) -> None:
        """From here on, mail that arrives is new."""
        if self.progress.is_day_one and not self.progress.cursors:
            self.follower.reshape()
            self._save()
        if not self._host.engine.config.scoring.observe:
            for verdict in Verdict:
                try:
                    self.layout.provide(verdict)
                except Refused as refusal:
                    self.filer.note_refusal(refusal)

    def catch_up(self, should_stop: Callable[[], bool] = lambda: False) -> bool:
        """Until a look finds nothing to do, which leaves the inbox open for IDLE. True if there was anything."""
        if self.progress.is_day_one:
            with taking_turns(_ACCOUNTS_ON_DAY_ONE, self._host.check_in):
                self._learn_day_one()
        was_busy = self._look(everywhere=not self._has_looked)
        self._has_looked = True
        while was_busy and not should_stop() and self._look(everywhere=False):
            pass
        return was_busy

    def judge(self, sightings: list[Sighting[Spot]]) -> list[Judged]:
        by_spot = {seen.handle: seen for seen in sightings}
        judged = []
        for spot, raw in self.follower.load(list(by_spot)):
            self._host.check_in()
            judged.append((by_spot[spot], self._host.judge(raw, spot)))
        return judged

    def file(self, judged: list[Judged]) -> None:
        if self.filer.file(judged, self._commit) and not self.progress.is_day_one:
            self._confirm()

    def note_sent_mail(self) -> None:
        """`catch_up` does this too."""
        for folder in list(self.layout.folders.values()):
            if folder.role is Role.SENT:
                self._step(folder, self.tracker())

    def _look(self, everywhere: bool) -> bool:
        began_at, tracker = time.time(), self.tracker()
        was_busy = self._look_elsewhere(tracker, everywhere)
        if self._client.openings != self._openings_when_done or not self._client.is_quiet():
            was_busy |= self._step(self.layout.folders[INBOX], tracker)
            self._openings_when_done = None if was_busy else self._client.openings
        self._host.check_in()
        if not was_busy and self.filer.has_moves_to_resume:  # last, when all that the user did meanwhile is known
            self.filer.resume()
            self._confirm()
            was_busy = True
        if not was_busy:
            self.progress.looked_at = began_at
        self._save()
        return was_busy

    def _look_elsewhere(self, tracker: MoveTracker[Spot], everywhere: bool) -> bool:
        was_busy = False
        for folder in self.follower.changed_folders(everywhere=everywhere):
            with suppress(Refused):
                was_busy |= self._step(folder, tracker)
        return was_busy

    def _confirm(self) -> None:
        """See our own moves arrive at once: until then, the user's next move of those messages is hard to read."""
        self._look_elsewhere(self.tracker(), everywhere=True)

    def _step(self, folder: Folder, tracker: MoveTracker[Spot]) -> bool:
        """Deal with some of what is new in a folder. True if there was any."""
        self._host.check_in()
        follower, status = self.follower, self._client.open(folder.name)
        if follower.is_renumbered(folder.name, status):
            follower.reshape()
            return True
        cursor = self.progress.cursors[folder.name]
        waiting = follower.unread_uids(folder.name, status)
        uids, later = waiting[:MESSAGES_PER_STEP], waiting[MESSAGES_PER_STEP:]
        judged = []
        if folder.role is Role.SENT:
            tracker.note_sent(self._client.message_ids(waiting))
            later = []
        else:
            judged = self.judge(tracker.report(follower.sightings(folder.name, uids), sorting=True))
        cursor.next_uid = later[0] if later else status.next_uid
        if judged:
            self.file(judged)
        elif not later:
            flagged, advanced = follower.newly_flagged(cursor, status)
            for batch in batches(flagged, MESSAGES_PER_STEP):
                self._host.check_in()
                tracker.report(follower.sightings(folder.name, batch, Event.FLAGGED))
            self.progress.cursors[folder.name] = advanced
            waiting += flagged
        if waiting:
            self._save()
        return bool(waiting)

    def _learn_day_one(self) -> None:
        found = []
        listed = {name: cursor for name, cursor in self.progress.cursors.items() if cursor.validity}
        for name, cursor in listed.items():
            with suppress(Refused):
                status = self._client.open(name)
                if cursor.role is not Role.SENT and not self.follower.is_renumbered(name, status):
                    uids = [uid for uid in self.follower.unread_uids(name, status) if uid < cursor.listed_below]
                    for batch in batches(uids, MESSAGES_PER_STEP):
                        self._host.check_in()
                        found += self.follower.sightings(name, batch)
                    cursor.next_uid = cursor.listed_below
        self.tracker().report_day_one(found)
        self.progress.is_day_one = False
        self._commit()

    def tracker(self) -> MoveTracker[Spot]:
        return MoveTracker(self._host.engine, self.user, self.layout.settings, self._load)

    def _load(self, spots: list[Spot]) -> Iterator[tuple[Spot, bytes]]:
        for loaded in self.follower.load(spots):
            self._host.check_in()
            yield loaded

    def _save(self) -> None:
        has_changed = self._saved != msgpack.encode((self.progress.cursors, self.progress.moves))
        if has_changed or time.time() - self._saved_at > _QUIET_SAVE_SECONDS:
            self._commit()

    def _commit(self, filings: Iterable[Filing] = ()) -> None:
        self._host.check_in()
        self._mark.save(self.progress, filings)
        self._saved, self._saved_at = msgpack.encode((self.progress.cursors, self.progress.moves)), time.time()
