"""Turn what changes in an account's folders into sightings. Reads only; a quiet folder costs one command."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date
from itertools import groupby

from msgspec import structs

from nbfilterd.common.domain import DAY, Role
from nbfilterd.doors.imap.client import FolderStatus, ImapClient, ImapMessage, Refused
from nbfilterd.doors.imap.layout import INBOX, Folder, Layout
from nbfilterd.doors.imap.progress import Cursor, Progress, explain
from nbfilterd.engine.placements import Keywords
from nbfilterd.engine.placements.rule import NEW_MAIL_SLACK_SECONDS, Event, Sighting, key_of, keywords_among
from nbfilterd.engine.placements.tracker import first_look_size
from nbfilterd.mail.stamp import stamped_verdict

Spot = tuple[str, int, int]
"""A folder, its UIDVALIDITY, and a UID."""

MAX_NEW_FOLDER_MESSAGES = 2000
"""Of a folder that turns up full, only this many of the newest are read."""

NOT_JUNK_UIDS = 5000
"""$NotJunk is followed on this many of a folder's newest UIDs, as some clients set it on everything."""

_QUIET_FOLDERS_PER_LOOK = 8


class Follower:
    def __init__(self, client: ImapClient, layout: Layout, progress: Progress) -> None:
        self._client, self._layout, self._progress = client, layout, progress
        self._turn = 0

    def changed_folders(self, *, everywhere: bool) -> list[Folder]:
        """Besides the inbox: ordinary ones first. Folders that are new, renamed or renumbered get their cursors."""
        layout, cursors = self._layout, self._progress.cursors
        layout.refresh()
        statuses = self._statuses(self._due_folders())
        is_reshaped = {name: folder.role for name, folder in layout.folders.items()} != {
            name: cursor.role for name, cursor in cursors.items()
        }
        # Whatever has left the spam or unsure folder may be in any other.
        if everywhere or is_reshaped or any(self._has_changed(name, status) for name, status in statuses.items()):
            statuses |= self._statuses(name for name in self._readable() if name not in statuses)
        if is_reshaped or any(self.is_renumbered(name, status) for name, status in statuses.items()):
            self.reshape()
            return self.changed_folders(everywhere=True) if layout.refresh() else self._in_order(self._readable())
        is_unknowable = {name for name, status in statuses.items() if status.modseq is None}
        return self._in_order(n for n, status in statuses.items() if n in is_unknowable or self._has_changed(n, status))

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

    def unread_uids(self, name: str, status: FolderStatus) -> list[int]:
        """In the open folder: what we have not yet dealt with."""
        cursor = self._progress.cursors[name]
        if cursor.next_uid == status.next_uid:
            return []
        return [uid for uid in self._client.since(cursor.next_uid) if uid < status.next_uid]

    def newly_flagged(self, cursor: Cursor, status: FolderStatus) -> tuple[list[int], Cursor]:
        """In the open folder: the messages that have gained a junk keyword, and the cursor once they are dealt with."""
        if cursor.role in (Role.SENT, Role.TRASH) or (status.modseq is not None and status.modseq == cursor.modseq):
            return [], structs.replace(cursor, size=status.size, modseq=status.modseq)
        having: dict[Keywords, set[int]] = {Keywords.JUNK: set(), Keywords.NOT_JUNK: set()}
        for flag in status.flags:
            if keyword := keywords_among([flag]):
                lowest = max(1, cursor.next_uid - NOT_JUNK_UIDS) if keyword is Keywords.NOT_JUNK else 1
                found = self._client.find("UID", f"{lowest}:*", "KEYWORD", flag)
                having[keyword].update(uid for uid in found if lowest <= uid < status.next_uid)
        junk, not_junk = map(frozenset, having.values())
        gained = sorted((junk - cursor.junk) | (not_junk - cursor.not_junk))
        return gained, structs.replace(cursor, size=status.size, modseq=status.modseq, junk=junk, not_junk=not_junk)

    def sightings(self, name: str, uids: Iterable[int], event: Event | None = None) -> list[Sighting[Spot]]:
        """In the open folder. Mail that is flagged as deleted is as good as gone."""
        cursor, progress = self._progress.cursors[name], self._progress
        found = []
        for message in self._client.starts(uids):
            if not message.is_deleted:
                how = event or cursor.event(message.uid)
                horizon = progress.looked_at - NEW_MAIL_SLACK_SECONDS
                if how is Event.RELISTED or cursor.role is Role.SPAM:
                    horizon = max(horizon, progress.unnoted_before)
                seen = sighting((name, cursor.validity, message.uid), cursor.role, how, message)
                found.append(seen._replace(is_old=message.received < horizon))
        return found

    def load(self, spots: list[Spot]) -> Iterator[tuple[Spot, bytes]]:
        """Leaves the last of their folders open."""
        for (name, validity), group in groupby(sorted(spots), lambda spot: spot[:2]):
            if self._client.opened == (name, validity) or self._client.open(name).validity == validity:
                for message in self._client.messages([uid for _, _, uid in group]):
                    yield (name, validity, message.uid), message.raw

    def _new_cursor(self, folder: Folder, event: Event) -> Cursor:
        client, progress = self._client, self._progress
        status = client.open(folder.name)
        event = Event.FOUND if progress.is_day_one else event
        count = first_look_size(folder.role, self._layout.settings)
        count = count if event is Event.FOUND else max(count, MAX_NEW_FOLDER_MESSAGES)
        uids = client.newest(count)
        if folder.role is Role.INBOX and event is Event.RELISTED:
            uids += client.find("UNSEEN", "SINCE", date.fromtimestamp(progress.looked_at - 2 * DAY))
        elif folder.role is Role.INBOX and status.size > count:
            progress.unnoted_before = progress.looked_at
        cursor = Cursor(folder.role, status.validity, status.next_uid, listed_below=status.next_uid, listed_as=event)
        return structs.replace(self.newly_flagged(cursor, status)[1], next_uid=min([*uids, status.next_uid]))

    def _readable(self) -> list[str]:
        return [name for name, folder in self._layout.folders.items() if folder.role not in (Role.INBOX, Role.IGNORED)]

    def _due_folders(self) -> list[str]:
        """Every move that teaches touches a spam or unsure folder. The others take turns."""
        names = self._readable()
        busy = [name for name in names if self._layout.folders[name].role in (Role.SPAM, Role.UNSURE, Role.SENT)]
        quiet = [name for name in names if name not in busy]
        self._turn = (self._turn + _QUIET_FOLDERS_PER_LOOK) % max(1, len(quiet))
        return busy + (quiet[self._turn :] + quiet[: self._turn])[:_QUIET_FOLDERS_PER_LOOK]

    def _statuses(self, names: Iterable[str]) -> dict[str, FolderStatus]:
        statuses = {}
        for name in names:
            with suppress(Refused):  # deleted just now, or closed to us
                statuses[name] = self._client.status(name)
        return statuses

    def _has_changed(self, name: str, status: FolderStatus) -> bool:
        cursor = self._progress.cursors.get(name)
        if cursor is None or (cursor.validity, cursor.next_uid) != (status.validity, status.next_uid):
            return True
        return cursor.size != status.size or (status.modseq is not None and cursor.modseq != status.modseq)

    def _in_order(self, names: Iterable[str]) -> list[Folder]:
        return sorted(map(self._layout.folders.__getitem__, names), key=lambda f: f.role in (Role.SPAM, Role.UNSURE))


def sighting(spot: Spot, role: Role, event: Event, message: ImapMessage) -> Sighting[Spot]:
    claims = keywords_among(message.flags), stamped_verdict(message.raw), message.is_read, message.is_flagged
    return Sighting(spot, key_of(message.raw), role, event, message.received, *claims)
