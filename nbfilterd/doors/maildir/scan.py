"""Compare one user's Maildir with how it was, and report what has turned up where.

Each folder's mark holds a checksum of every file name dealt with. It is stored after the report, which may be repeated.
"""

import time
from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from zlib import crc32

from msgspec import Struct

from nbfilterd.common import log, metrics
from nbfilterd.common.batches import batches
from nbfilterd.common.domain import Role
from nbfilterd.doors.maildir.spots import folder_of, located, note_listing
from nbfilterd.engine.core import Engine
from nbfilterd.engine.deliveries.whereabouts import Whereabouts
from nbfilterd.engine.placements import Keywords
from nbfilterd.engine.placements.day_one import first_look_size
from nbfilterd.engine.placements.marks import Mark
from nbfilterd.engine.placements.rule import NEW_MAIL_SLACK_SECONDS, Event, Sighting, key_of, keywords_among
from nbfilterd.engine.placements.tracker import MAX_KEPT, MAX_MESSAGE_BYTES, MoveTracker
from nbfilterd.mail.stamp import stamped_verdict
from nbfilterd.mailbox.maildir import files
from nbfilterd.mailbox.maildir.files import MessageFile, UnreadableFile

MAX_ARRIVALS = 5000
"""Of more messages than this in one folder at once, as in a migration, only the newest are read."""

_KINDS = (Keywords.NONE, *Keywords)
_UNTOUCHED = 0x80808080  # seeds a further checksum, unlike any name's, for mail not yet read, flagged or answered
_is_untouched = frozenset("SFR").isdisjoint


class _Folder(Struct, array_like=True):
    role: Role
    inode: int  # a renamed folder keeps it
    checksums: bytes = b""


class _Progress(Struct):
    began_at: float
    looked_at: float
    folders: dict[bytes, _Folder]  # directory names need not be text


class Scan:
    """One look. `check_in` is called now and then, and raises to end it."""

    def __init__(self, engine: Engine, address: str, maildir: Path, check_in: Callable[[], None]) -> None:
        user = engine.config.users.name(address)
        self._mark = Mark(engine, user, f"maildir {address!a}", _Progress)  # aliases give one user several
        self._user, self._maildir, self._check_in = user, maildir, check_in
        self._engine, self._settings = engine, engine.config.folders
        self._tracker = MoveTracker(engine, user, self._settings, self._load)
        self._unreadable: dict[MessageFile, str] = {}
        self._missed: set[MessageFile] = set()

    def run(self, roles: dict[str, Role], changed: Collection[str]) -> None:
        """`roles` has every folder; only those that have `changed`, or are new, are listed."""
        before, now = self._mark.load(), time.time()
        old = {name.decode(errors="surrogateescape"): f for name, f in before.folders.items()} if before else {}
        inodes = {name: (self._maildir / name).stat().st_ino for name in roles}
        departed = [folder for name, folder in old.items() if inodes.get(name) != folder.inode]
        folders, listings = {}, []
        whereabouts = Whereabouts(self._engine, self._user, str(self._maildir))
        # All are listed before any is read, so a message is in two listings only if it has a copy.
        for name, role in sorted(roles.items(), key=lambda item: item[1] in (Role.SPAM, Role.UNSURE)):
            folders[name] = _Folder(role, inodes[name])
            last, event = _history(old.get(name), folders[name], departed) if before else (None, Event.FOUND)
            folders[name].checksums = last.checksums if last else b""
            if role is not Role.IGNORED and (name in changed or folders[name] != old.get(name)):
                listings.append((name, event, files.entries_in(self._maildir, name)))
        horizon = min(max(before.looked_at - NEW_MAIL_SLACK_SECONDS, before.began_at), now) if before else now
        found: list[Sighting[MessageFile]] = []
        current = {}
        for name, event, entries in listings:
            current[name], news = self._compare(name, folders[name], entries, event)
            if roles[name] is Role.SENT:
                for some in batches(news, 50):
                    self._tracker.note_sent(raw for file, *_ in some for raw, _ in self._read(file, files.START_BYTES))
            else:
                found += self._sightings(roles[name], news, horizon)
        whereabouts.note_arrivals([located(seen) for seen in found if seen.event is not Event.READ])
        whereabouts.note_folders([folder_of(name) for name in roles])
        for name, _, entries in listings:
            note_listing(whereabouts, name, entries)
        if before is None:
            self._tracker.report_day_one(found)
        else:
            for batch in batches(found):
                self._tracker.report(batch)
        for name, checksums in current.items():
            missed = {entry.unique for entry in self._missed if entry.directory == name}
            if missed:  # renamed while we looked: they are news next time too
                known = set(array("I", folders[name].checksums))
                checksums -= {_checksum(unique, each) for unique in missed for each in _KINDS} - known
                checksums |= {_checksum(unique, _UNTOUCHED) for unique in missed} & known
            folders[name].checksums = array("I", sorted(checksums)).tobytes()
        self._complain()
        if folders != old:
            named = {name.encode(errors="surrogateescape"): folder for name, folder in folders.items()}
            self._mark.save(_Progress(before.began_at if before else now, now, named))

    def _compare(
        self, name: str, folder: _Folder, entries: list[MessageFile], event: Event
    ) -> tuple[set[int], list[tuple[MessageFile, Event, Keywords]]]:
        known, named = set(array("I", folder.checksums)), files.keyword_letters(self._maildir, name)
        letters = {letter: keyword for letter, word in named.items() if (keyword := keywords_among([word]))}
        current, arrived, flagged, read = set(), {}, [], []
        holds_kept_mail = folder.role.broad is Role.ORDINARY
        for entry in entries:
            unique, _, flags = entry.name.partition(":")
            if "T" in flags:  # deleted, as a client that moves by copying leaves it; undeleting it is no move
                current.add(_checksum(unique))
                continue
            keywords = Keywords(sum({letters[flag] for flag in flags if flag in letters})) if letters else Keywords.NONE
            current.add(checksum := _checksum(unique))
            if checksum not in known:
                arrived[entry] = keywords
            elif keywords and keywords.gained_since(_keywords_of(unique, known)):
                flagged.append((entry, Event.FLAGGED, keywords))
            elif holds_kept_mail and not _is_untouched(flags) and _checksum(unique, _UNTOUCHED) in known:
                read.append(entry)
            if holds_kept_mail and _is_untouched(flags):
                current.add(_checksum(unique, _UNTOUCHED))
            if keywords:
                current.update(_checksum(unique, keyword) for keyword in keywords)
        most = first_look_size(folder.role, self._settings) if event is Event.FOUND else MAX_ARRIVALS
        newest = files.newest(self._maildir, arrived, most) if len(arrived) > most else arrived
        for entry in files.newest(self._maildir, read, MAX_KEPT):
            flagged.append((entry, Event.READ, keywords_among(named.get(flag, "") for flag in entry.flags)))
        return current, [*((entry, event, arrived[entry]) for entry in newest), *flagged]

    def _sightings(
        self, role: Role, news: list[tuple[MessageFile, Event, Keywords]], horizon: float
    ) -> Iterator[Sighting[MessageFile]]:
        for entry, event, keywords in news:
            for start, received in self._read(entry, files.START_BYTES):
                claims = keywords, stamped_verdict(start), "S" in entry.flags, not {"F", "R"}.isdisjoint(entry.flags)
                yield Sighting(entry, key_of(start), role, event, received, *claims, is_old=received < horizon)

    def _load(self, entries: list[MessageFile]) -> Iterator[tuple[MessageFile, bytes]]:
        return ((entry, raw) for entry in entries for raw, _ in self._read(entry, MAX_MESSAGE_BYTES))

    def _read(self, entry: MessageFile, most: int) -> list[tuple[bytes, float]]:
        """The message, or nothing."""
        self._check_in()
        try:
            return [files.read_message(self._maildir, entry, most)]
        except FileNotFoundError:
            self._missed.add(entry)
        except PermissionError as fault:  # worth trying again once it is mended
            self._missed.add(entry)
            self._unreadable[entry] = str(fault.strerror)
        except UnreadableFile as fault:
            self._unreadable[entry] = str(fault)
        return []

    def _complain(self) -> None:
        for cause, count in Counter(self._unreadable.values()).items():
            example = next(entry for entry, why in self._unreadable.items() if why == cause)
            metrics.ERRORS.labels("maildir").inc(count)
            log.warning("unreadable", user=self._user, files=count, file=self._maildir / str(example), cause=cause)


def _history(last: _Folder | None, folder: _Folder, departed: list[_Folder]) -> tuple[_Folder | None, Event]:
    """What we knew of this folder, under any name, and how to report the files that we did not know."""
    renamed = next((each for each in departed if each.inode == folder.inode), None)
    if renamed and not (last and last.inode == folder.inode):
        return (renamed, Event.ARRIVED) if renamed.role is folder.role else (None, Event.FOUND)
    if last is None:
        return None, Event.ARRIVED
    if last.role is not folder.role:
        return None, Event.FOUND
    return last, Event.ARRIVED if last.inode == folder.inode else Event.RELISTED


def _keywords_of(unique: str, checksums: set[int]) -> Keywords:
    return Keywords(sum(keyword for keyword in Keywords if _checksum(unique, keyword) in checksums))


def _checksum(unique: str, kind: int = Keywords.NONE) -> int:
    return crc32(unique.encode(errors="surrogateescape"), kind)
