"""One connection's work on one account: report what its user has done. It changes nothing on the server.

Progress is stored only after the work that it stands for, and all of that work may be repeated, so the process can
die at any point. After any exception, make a new Observer.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial

from msgspec import msgpack

from nbfilterd.common.batches import batches
from nbfilterd.common.domain import Role
from nbfilterd.config.mailboxes import ImapAccount
from nbfilterd.doors.imap.client import FolderStatus, ImapClient
from nbfilterd.doors.imap.faults import Refused, Spot
from nbfilterd.doors.imap.follow import Follower
from nbfilterd.doors.imap.gmail import Archiving
from nbfilterd.doors.imap.layout import INBOX, ImapFolder, Layout, decoded
from nbfilterd.doors.imap.progress import Cursor, Progress
from nbfilterd.doors.imap.spots import located, still_there
from nbfilterd.engine.core import Engine
from nbfilterd.engine.deliveries.whereabouts import Whereabouts
from nbfilterd.engine.placements.marks import Filing, Mark
from nbfilterd.engine.placements.rule import Event, Sighting
from nbfilterd.engine.placements.tracker import MoveTracker

MESSAGES_PER_STEP = 100
"""A folder's backlog is taken this much at a time, so that it never keeps new mail waiting for long."""

MAX_UNFETCHED = 5000
"""Of a folder's messages that the server would not give, this many of the newest are asked for again."""

_QUIET_SAVE_SECONDS = 3600


class Observer:
    """`check_in` is called between steps, and raises if the work must end."""

    def __init__(self, account: ImapAccount, engine: Engine, client: ImapClient, check_in: Callable[[], None]) -> None:
        self._engine, self._client, self._check_in = engine, client, check_in
        self.user = engine.config.users.name(account.name)
        self._whereabouts = partial(Whereabouts, engine, self.user, account.name)
        self._noted_folders: set[str] = set()
        self.layout = Layout(client, account.folders or engine.config.folders)
        self._mark = Mark(engine, self.user, f"imap progress {account.name.lower()}", Progress)
        self.progress = self._mark.load() or Progress(looked_at=int(time.time()))
        # Each folder's state when its departures were last noted.
        self._noted = {name: _state_of(cursor) for name, cursor in self.progress.cursors.items()}
        self._saved = self._state(), self.progress.looked_at
        self._openings_when_done: int | None = None  # tells that the inbox has stayed open since it had no news
        self._has_looked = False
        self.follower = Follower(client, self.layout, self.progress)
        self._archiving = Archiving(client, self.layout, self.progress)

    def begin(self) -> None:
        """From here on, mail that arrives is new."""
        if self.progress.is_day_one and not self.progress.cursors:
            self.follower.reshape()
            self._save()

    def catch_up(self, should_stop: Callable[[], bool] = lambda: False) -> bool:
        """Until a look finds nothing to do, which leaves the inbox open for IDLE. True if there was anything."""
        if self.progress.is_day_one:
            self._learn_day_one()
        was_busy = self._look(everywhere=not self._has_looked)
        self._has_looked = True
        while was_busy and not should_stop() and self._look(everywhere=False):
            pass
        return was_busy

    def learn_from_folders(self) -> None:
        """As `catch_up`, but the inbox's new mail stays new."""
        self.begin()
        if self.progress.is_day_one:
            self._learn_day_one()
        while self._look_elsewhere(self.tracker(), everywhere=True):
            pass

    def has_spam(self) -> bool:
        names = [name for name, folder in self.layout.folders.items() if folder.role is Role.SPAM]
        return any(status.size for status in self._client.statuses(names).values())

    def note_sent_mail(self) -> None:
        """`catch_up` does this too."""
        for folder in list(self.layout.folders.values()):
            if folder.role is Role.SENT:
                self._step(folder, self.tracker())

    def tracker(self) -> MoveTracker[Spot]:
        return MoveTracker(self._engine, self.user, self.layout.settings, self._load)

    def _take(self, sightings: list[Sighting[Spot]], tracker: MoveTracker[Spot], advance: Callable[[], None]) -> bool:
        """Deal with mail that is new in a folder, and `advance` past it. False if the folder may no longer be open."""
        tracker.report(sightings)
        advance()
        return True

    def _tidy_up(self) -> bool:
        """Work that waits until all that the user did is known. True if there was any."""
        return self._find_archived() or self._refetch_all()

    def _find_archived(self) -> bool:
        if not (departed := set(self.progress.departed)):
            return False
        tracker = self.tracker()
        if not (self._look_elsewhere(tracker, everywhere=True) or self._step(self.layout.folders[INBOX], tracker)):
            with suppress(Refused):
                tracker.report(self._archiving.archived(departed & self.progress.departed))
            self.progress.departed -= departed
        return True

    def _refetch_all(self) -> bool:
        cursors = self.progress.cursors
        if not any(cursor.unfetched for cursor in cursors.values()) or not self._client.setbacks.begin_refetch():
            return False
        tracker = self.tracker()
        for folder in self.follower.in_order(name for name, cursor in cursors.items() if cursor.unfetched):
            for batch in batches(sorted(cursors[folder.name].unfetched), MESSAGES_PER_STEP):
                with suppress(Refused):
                    self._refetch(folder, batch, tracker)
        return True

    def _refetch(self, folder: ImapFolder, uids: list[int], tracker: MoveTracker[Spot]) -> None:
        cursor = self.progress.cursors[folder.name]

        def advance() -> None:
            failed = {uid for uid in uids if (folder.name, cursor.validity, uid) in self._client.unfetched}
            cursor.unfetched -= set(uids) - failed

        self._check_in()
        if self._client.open(folder.name).validity == cursor.validity:
            self._read(folder, uids, tracker, advance)

    def _look(self, everywhere: bool) -> bool:
        began_at, tracker = time.time(), self.tracker()
        was_busy = self._look_elsewhere(tracker, everywhere)
        is_open = self._client.openings == self._openings_when_done
        if not (is_open and self._client.is_quiet()) or self.follower.are_flags_due(INBOX):
            was_busy |= self._step(self.layout.folders[INBOX], tracker)
        self._check_in()
        was_busy = was_busy or self._tidy_up()
        self._openings_when_done = None if was_busy else self._client.openings
        if not was_busy:
            self.progress.looked_at = began_at
        self._save()
        return was_busy

    def _look_elsewhere(self, tracker: MoveTracker[Spot], everywhere: bool) -> bool:
        was_busy = False
        for folder in self.follower.changed_folders(everywhere=everywhere):
            with suppress(Refused):
                was_busy |= self._step(folder, tracker)
        if self._noted_folders != self.layout.folders.keys():
            self._whereabouts().note_folders([decoded(name) for name in self.layout.folders])
            self._noted_folders = set(self.layout.folders)
        return was_busy

    def _step(self, folder: ImapFolder, tracker: MoveTracker[Spot]) -> bool:
        """Deal with some of what is new in a folder. True if there was any."""
        self._check_in()
        whereabouts = self._whereabouts()
        follower, status = self.follower, self._client.open(folder.name)
        if follower.is_renumbered(folder.name, status):
            follower.reshape()
            return True
        if self._noted.get(folder.name) != _state_of(status):
            whereabouts.note_departures(decoded(folder.name), partial(still_there, self._client))
            self._archiving.note_departures(folder.name)
            self._noted[folder.name] = _state_of(status)
        cursor = self.progress.cursors[folder.name]
        waiting = follower.new_uids(folder.name, status)
        count = len(waiting) if folder.role is Role.SENT else MESSAGES_PER_STEP
        later = waiting[count:]

        def advance() -> None:
            cursor.next_uid = later[0] if later else status.next_uid

        if self._read(folder, waiting[:count], tracker, advance) and not later:
            changes, advanced = follower.flag_changes(folder.name, cursor, status)
            for event, uids in changes.items():
                for batch in batches(uids, MESSAGES_PER_STEP):
                    self._check_in()
                    tracker.report(follower.sightings(folder.name, batch, event))
                waiting += uids
            self.progress.cursors[folder.name] = advanced
        if waiting:
            self._save()
        return bool(waiting)

    def _read(
        self, folder: ImapFolder, uids: list[int], tracker: MoveTracker[Spot], advance: Callable[[], None]
    ) -> bool:
        if folder.role is not Role.SENT:
            sightings = self.follower.sightings(folder.name, uids)
            self._note_arrivals(sightings)
            return self._take(sightings, tracker, advance)
        tracker.note_sent(self._client.sent_fields(uids))
        advance()
        return True

    def _note_arrivals(self, sightings: list[Sighting[Spot]]) -> None:
        self._whereabouts().note_arrivals([located(seen) for seen in sightings])
        self._archiving.note_arrivals(sightings)

    def _learn_day_one(self) -> None:
        found = []
        listed = {name: cursor for name, cursor in self.progress.cursors.items() if cursor.validity}
        for name, cursor in listed.items():
            with suppress(Refused):
                status = self._client.open(name)
                if cursor.role is not Role.SENT and not self.follower.is_renumbered(name, status):
                    uids = [uid for uid in self.follower.new_uids(name, status) if uid < cursor.listed_below]
                    for batch in batches(uids, MESSAGES_PER_STEP):
                        self._check_in()
                        found += self.follower.sightings(name, batch)
                    cursor.next_uid = cursor.listed_below
                    if self.layout.settings.first_lessons:  # for what the server would not give, and may later
                        cursor.listed_as = Event.SAMPLED
        self._note_arrivals(found)
        self.tracker().report_day_one(found)
        self.progress.is_day_one = False
        self._commit()

    def _load(self, spots: list[Spot]) -> Iterator[tuple[Spot, bytes]]:
        for loaded in self.follower.load(spots):
            self._check_in()
            yield loaded

    def _note_unfetched(self) -> None:
        while self._client.unfetched:
            name, validity, uid = self._client.unfetched.pop()
            cursor = self.progress.cursors.get(name)
            if cursor and cursor.validity == validity and uid not in cursor.unfetched:
                if len(cursor.unfetched) >= MAX_UNFETCHED:
                    cursor.unfetched -= {min(cursor.unfetched)}
                cursor.unfetched |= {uid}
                self._client.setbacks.note_unfetched()

    def _state(self) -> bytes:
        return msgpack.encode((self.progress.cursors, self.progress.moves, self.progress.departed))

    def _save(self) -> None:
        self._note_unfetched()
        state, looked_at = self._saved
        if state != self._state() or abs(self.progress.looked_at - looked_at) > _QUIET_SAVE_SECONDS:
            self._commit()

    def _commit(self, filings: Iterable[Filing] = ()) -> None:
        self._check_in()
        self._note_unfetched()
        self._mark.save(self.progress, filings)
        self._saved = self._state(), self.progress.looked_at


def _state_of(folder: Cursor | FolderStatus) -> object:
    return folder.validity, folder.next_uid, folder.modseq, folder.size
