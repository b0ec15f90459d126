"""Turn what changes in an account's folders into sightings. Reads only.

A look at a quiet account costs a few commands however many folders it has: where the server cannot tell of them all
at once, or has no modseq to show that flags have changed, the folders take turns.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date
from itertools import groupby
from math import ceil, inf

from msgspec import structs

from nbfilterd.common.domain import DAY, Role
from nbfilterd.doors.imap.client import FolderStatus, ImapClient, ImapMessage
from nbfilterd.doors.imap.faults import Refused, Spot
from nbfilterd.doors.imap.layout import INBOX, ImapFolder, Layout
from nbfilterd.doors.imap.progress import Cursor, Progress, explain
from nbfilterd.engine.placements import Keywords
from nbfilterd.engine.placements.day_one import first_look_size
from nbfilterd.engine.placements.rule import NEW_MAIL_SLACK_SECONDS, Event, Sighting, key_of, keywords_among
from nbfilterd.engine.placements.tracker import MAX_KEPT
from nbfilterd.mail.stamp import stamped_verdict

MAX_NEW_FOLDER_MESSAGES = 2000
"""Of a folder that turns up full, only this many of the newest are read."""

NOT_JUNK_UIDS = 5000
"""$NotJunk is followed on this many of a folder's newest UIDs, as some clients set it on everything."""

MAX_UNTOUCHED = 2000
"""So many of a folder's newest unread messages are followed until they are read."""

_UNTOUCHED = ("UNSEEN", "UNFLAGGED", "UNANSWERED")
_STATUSES_PER_LOOK = 6  # where each takes a command
_LOOKS_PER_FLAG_CHECK = 3  # on those servers, as both together would pass the budget
_FILED_INTO = (Role.SPAM, Role.UNSURE)


class Follower:
    def __init__(self, client: ImapClient, layout: Layout, progress: Progress) -> None:
        self._client, self._layout, self._progress = client, layout, progress
        self._looks = self._status_turn = self._flag_turn = 0
        self._unread: dict[str, int | None] = {}
        self._checked: set[str] = set()  # folders whose flags are known, as far as we can tell without a modseq

    def changed_folders(self, *, everywhere: bool) -> list[ImapFolder]:
        """Besides the inbox: ordinary ones first. Folders that are new, renamed or renumbered get their cursors."""
        layout, cursors = self._layout, self._progress.cursors
        statuses = self._routine_statuses(everywhere)
        is_reshaped = {name: folder.role for name, folder in layout.folders.items()} != {
            name: cursor.role for name, cursor in cursors.items()
        }
        # Whatever has left the spam or unsure folder may be in any other.
        if everywhere or is_reshaped or any(self._has_changed(name, status) for name, status in statuses.items()):
            statuses |= self._statuses(name for name in self._readable() if name not in statuses)
        if is_reshaped or any(self.is_renumbered(name, status) for name, status in statuses.items()):
            self.reshape()
            return self.changed_folders(everywhere=True) if layout.refresh() else self.in_order(self._readable())
        changed = {name for name, status in statuses.items() if self._has_changed(name, status)}
        return self.in_order(name for name in self._readable() if name in changed or self.are_flags_due(name))

    def are_flags_due(self, name: str) -> bool:
        cursor = self._progress.cursors.get(name)
        if cursor is None or not cursor.validity or cursor.modseq or cursor.role in (Role.SENT, Role.TRASH):
            return False
        return name not in self._checked or name in self._client.stirred

    def reshape(self) -> None:
        layout, cursors = self._layout, self._progress.cursors
        while True:  # a rename between the list and the numbers would look like a new folder
            statuses = {INBOX: self._client.open(INBOX), **self._statuses(self._readable())}
            if not layout.refresh():
                break
        departed = {
            name: cursors.pop(name)
            for name in list(cursors)
            if name not in layout.folders
            or layout.folders[name].role is not cursors[name].role
            or (name in statuses and self.is_renumbered(name, statuses[name]))
        }
        for folder in sorted(layout.folders.values(), key=lambda folder: folder.name != INBOX):
            if folder.name in cursors:
                continue
            cursors[folder.name] = Cursor(folder.role)
            if status := statuses.get(folder.name):
                origin = explain(folder.name, folder.role, status.validity, departed)
                with suppress(Refused):
                    cursors[folder.name] = origin if isinstance(origin, Cursor) else self._new_cursor(folder, origin)

    def is_renumbered(self, name: str, status: FolderStatus) -> bool:
        cursor = self._progress.cursors.get(name)
        return cursor is None or cursor.validity != status.validity

    def new_uids(self, name: str, status: FolderStatus) -> list[int]:
        """In the open folder: what we have not yet dealt with."""
        cursor = self._progress.cursors[name]
        if cursor.next_uid == status.next_uid:
            return []
        return [uid for uid in self._client.since(cursor.next_uid) if uid < status.next_uid]

    def flag_changes(self, name: str, cursor: Cursor, status: FolderStatus) -> tuple[dict[Event, list[int]], Cursor]:
        """In the open folder: what has gained a junk keyword or been read, and the cursor once that is dealt with."""
        is_due = status.modseq != cursor.modseq or status.size != cursor.size or self.are_flags_due(name)
        self._checked.add(name)
        self._client.stirred.discard(name)
        advanced = structs.replace(cursor, size=status.size, modseq=status.modseq)
        if cursor.role in (Role.SENT, Role.TRASH) or not is_due:
            return {}, advanced
        having = [self._having(keyword, cursor, status) for keyword in Keywords]
        advanced.junk, advanced.not_junk, advanced.bare_junk, advanced.bare_not_junk = having
        flagged: set[int] = set()
        for keyword, uids in advanced.keywords.items():
            flagged |= uids - cursor.keywords[keyword] - cursor.keywords[keyword.as_standard]
        if cursor.untouched:
            advanced.untouched &= set(self._client.find("UID", f"{min(cursor.untouched)}:*", *_UNTOUCHED))
        read = sorted(cursor.untouched - advanced.untouched - flagged)[-MAX_KEPT:]  # or gone, which a fetch will show
        return {Event.FLAGGED: sorted(flagged), Event.READ: read}, advanced

    def sightings(self, name: str, uids: Iterable[int], event: Event | None = None) -> list[Sighting[Spot]]:
        """In the open folder. Mail that is flagged as deleted is as good as gone."""
        cursor, progress = self._progress.cursors[name], self._progress
        found = [
            sighting((name, cursor.validity, message.uid), cursor.role, event or cursor.event(message.uid), message)
            for message in self._client.starts(uids)
            if not message.is_deleted
        ]
        old = {uid for how in (Event.ARRIVED, Event.RELISTED) for uid in self._old_among(found, cursor.role, how)}
        found = [seen._replace(is_old=seen.handle[2] in old) for seen in found]
        # Not by old mail, or the rest of an import would count as new.
        if event is None and (cursor.role is Role.INBOX or progress.is_day_one):
            newest = max((seen.received for seen in found if not seen.is_old), default=0.0)
            progress.last_received = max(progress.last_received, min(newest, time.time()))
        if cursor.role.broad is Role.ORDINARY and event is None:
            untouched = (seen.handle[2] for seen in found if not (seen.is_read or seen.is_flagged))
            cursor.untouched = frozenset(sorted(cursor.untouched.union(untouched))[-MAX_UNTOUCHED:])
        return found

    def load(self, spots: list[Spot]) -> Iterator[tuple[Spot, bytes]]:
        """Leaves the last of their folders open."""
        for (name, validity), group in groupby(sorted(spots), lambda spot: spot[:2]):
            if self._client.opened == (name, validity) or self._client.open(name).validity == validity:
                for message in self._client.messages([uid for _, _, uid in group]):
                    yield (name, validity, message.uid), message.raw

    def _new_cursor(self, folder: ImapFolder, event: Event) -> Cursor:
        client, progress = self._client, self._progress
        status = client.open(folder.name)
        event = Event.FOUND if progress.is_day_one else event
        count = first_look_size(folder.role, self._layout.settings)
        count = count if event is Event.FOUND else max(count, MAX_NEW_FOLDER_MESSAGES)
        uids = client.newest(count)
        if folder.role is Role.INBOX and event is Event.RELISTED:
            uids += client.find("UNSEEN", "SINCE", date.fromtimestamp(self._earliest_last_look() - 2 * DAY))
        elif folder.role is Role.INBOX and status.size > count:
            progress.unnoted_before = progress.looked_at
        cursor = Cursor(folder.role, status.validity, status.next_uid, listed_below=status.next_uid, listed_as=event)
        return structs.replace(
            self.flag_changes(folder.name, cursor, status)[1], next_uid=min([*uids, status.next_uid])
        )

    def _having(self, keyword: Keywords, cursor: Cursor, status: FolderStatus) -> frozenset[int]:
        flags = [flag for flag in status.flags if keywords_among([flag]) is keyword]
        lowest = max(1, cursor.next_uid - NOT_JUNK_UIDS) if keyword.as_standard is Keywords.NOT_JUNK else 1
        found = self._client.find("UID", f"{lowest}:*", *_any_keyword(flags)) if flags else ()
        return frozenset(uid for uid in found if lowest <= uid < status.next_uid)

    def _readable(self) -> list[str]:
        return [name for name, folder in self._layout.folders.items() if folder.role not in (Role.INBOX, Role.IGNORED)]

    def _old_among(self, found: list[Sighting[Spot]], role: Role, event: Event) -> set[int]:
        """Our clock alone never decides: if it were ahead, all new mail would seem old.

        The server is asked for the mail's age. Where it cannot say, its last delivery stands for our last look.
        """
        client, can_ask = self._client, self._client.has_capability("WITHIN")
        last_look = min(self._progress.looked_at, time.time()) if can_ask else self._earliest_last_look()
        horizon = last_look - NEW_MAIL_SLACK_SECONDS
        if event is Event.RELISTED or role is Role.SPAM:
            horizon = max(horizon, min(last_look, self._progress.unnoted_before))
        old = {seen.handle[2] for seen in found if seen.event is event and seen.received < horizon}
        if old and can_ask and (seconds := int(time.time()) - ceil(horizon)) > 0:
            with suppress(Refused):
                old.difference_update(client.find("UID", f"{min(old)}:{max(old)}", "YOUNGER", seconds))
        return old

    def _earliest_last_look(self) -> float:
        """By the server's clock, whatever ours says."""
        return min(self._progress.looked_at, time.time(), self._progress.last_received or inf)

    def _routine_statuses(self, everywhere: bool) -> dict[str, FolderStatus]:
        """Every move that teaches touches a spam or unsure folder, and new mail may answer what was just sent."""
        client, layout = self._client, self._layout
        self._looks += 1
        is_cheap, has_news = client.has_cheap_statuses, client.has_news()
        is_flag_turn = not (everywhere or has_news) and (is_cheap or self._looks % _LOOKS_PER_FLAG_CHECK == 0)
        is_flag_turn = is_flag_turn and self._pass_flag_turn()
        if is_cheap or not is_flag_turn:
            layout.refresh()
        names, urgent = self._readable(), (*_FILED_INTO, Role.SENT) if has_news else _FILED_INTO
        due = [name for name in names if is_cheap or layout.folders[name].role in urgent]
        if not is_flag_turn and (others := [name for name in names if name not in due]):
            start, count = self._status_turn % len(others), max(2, _STATUSES_PER_LOOK - len(due))
            due += (others[start:] + others[:start])[:count]
            self._status_turn = start + count
        return self._statuses(due)

    def _pass_flag_turn(self) -> bool:
        """To the next folder that has no modseq, if any. Every other turn goes to those where keywords are usual."""
        cursors, usual = self._progress.cursors, (Role.INBOX, *_FILED_INTO)
        names = sorted(name for name in self._checked if name in cursors and not cursors[name].modseq)
        first = [name for name in names if cursors[name].role in usual]
        second = [name for name in names if cursors[name].role.broad is Role.ORDINARY and name not in first]
        self._flag_turn += 1
        if names := (first or second) if self._flag_turn % 2 else (second or first):
            self._checked.remove(names[self._flag_turn // 2 % len(names)])
        return bool(names)

    def _statuses(self, names: Iterable[str]) -> dict[str, FolderStatus]:
        statuses = self._client.statuses(list(names))
        for name, status in statuses.items():
            if self._unread.setdefault(name, status.unread) != status.unread:
                self._unread[name] = status.unread
                self._checked.discard(name)
        return statuses

    def _has_changed(self, name: str, status: FolderStatus) -> bool:
        cursor = self._progress.cursors.get(name)
        if cursor is None or (cursor.validity, cursor.next_uid) != (status.validity, status.next_uid):
            return True
        return cursor.size != status.size or (status.modseq is not None and cursor.modseq != status.modseq)

    def in_order(self, names: Iterable[str]) -> list[ImapFolder]:
        return sorted(map(self._layout.folders.__getitem__, names), key=lambda f: f.role in _FILED_INTO)


def _any_keyword(flags: list[str]) -> list[str]:
    return ["OR"] * (len(flags) - 1) + [word for flag in flags for word in ("KEYWORD", flag)]


def sighting(spot: Spot, role: Role, event: Event, message: ImapMessage) -> Sighting[Spot]:
    claims = keywords_among(message.flags), stamped_verdict(message.raw), message.is_read, message.is_flagged
    return Sighting(spot, key_of(message.raw), role, event, message.received, *claims)
