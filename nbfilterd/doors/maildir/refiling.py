"""A Maildir as the engine's mover sees it: find messages, and move them."""

import os
import time
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from nbfilterd.common.domain import NbfilterdError, Role, Verdict
from nbfilterd.config.mailboxes import Folders
from nbfilterd.config.maildir_path import MaildirPath
from nbfilterd.doors.maildir.spots import folder_of, located, spot_of
from nbfilterd.engine.deliveries.moves import SEARCH_DEPTH, UNSEARCHED, Folder, Sought
from nbfilterd.engine.deliveries.whereabouts import Located
from nbfilterd.engine.placements import Key
from nbfilterd.engine.placements.rule import Event, Sighting, key_of, keywords_among
from nbfilterd.engine.placements.tracker import MAX_MESSAGE_BYTES
from nbfilterd.mailbox.maildir import files
from nbfilterd.mailbox.maildir.files import MessageFile, UnreadableFile
from nbfilterd.mailbox.maildir.names import directory_for
from nbfilterd.mailbox.maildir.writing import provide_folder

_FILED_INTO = (Role.INBOX, Role.SPAM, Role.UNSURE)


class MaildirMailbox:
    def __init__(self, maildir: Path, settings: Folders, site: MaildirPath) -> None:
        self.name, self._maildir, self._settings, self._site = str(maildir), maildir, settings, site
        self._roles = files.folders_in(maildir, settings)

    def find(self, sought: Mapping[bytes, Sought]) -> list[Located]:
        """Reads the newest in the folders that mail is filed into, and in the others only if that is not enough."""
        spots = {stay.spot for each in sought.values() for stay in each.last_seen}
        listed = {
            directory: [entry for entry in files.entries_in(self._maildir, directory) if "T" not in entry.flags]
            for directory, role in self._roles.items()
            if role not in UNSEARCHED
        }
        found: list[Located] = []
        for directory in sorted(listed, key=lambda directory: self._roles[directory] not in _FILED_INTO):
            entries = {entry for entry in listed[directory] if spot_of(entry) in spots}
            if self._roles[directory] in _FILED_INTO or sought.keys() - {each.seen.key.identity for each in found}:
                entries.update(files.newest(self._maildir, listed[directory], SEARCH_DEPTH))
            found += [located(seen) for seen in self._read(directory, sorted(entries)) if seen.key.identity in sought]
        return found

    def unread(self, roles: Container[Role], since: float, most: int) -> Iterator[bytes]:
        for directory in (each for each, role in self._roles.items() if role in roles):
            untouched = [it for it in files.entries_in(self._maildir, directory) if set("SFRDT").isdisjoint(it.flags)]
            for entry in files.newest(self._maildir, untouched, most):
                with suppress(FileNotFoundError, UnreadableFile):
                    raw, received = files.read_message(self._maildir, entry, MAX_MESSAGE_BYTES)
                    if received < since:
                        break
                    yield raw

    def folder_for(self, verdict: Verdict) -> Folder:
        directory = directory_for(self._maildir, verdict, self._settings, self._site)
        provide_folder(self._maildir, directory)
        self._roles[directory] = files.role_of_directory(directory, self._settings)
        return Folder(folder_of(directory), self._roles[directory])

    def folder_named(self, name: str) -> Folder | None:
        return next((Folder(name, role) for each, role in self._roles.items() if folder_of(each) == name), None)

    def move(self, copies: Sequence[Located], target: Folder) -> list[Located]:
        directory = next(each for each in self._roles if folder_of(each) == target.name)
        moved = ((copy.seen, _move(self._maildir, copy.seen.handle, directory)) for copy in copies)
        return [located(seen._replace(handle=entry, role=target.role)) for seen, entry in moved]

    def _read(self, directory: str, entries: Iterable[MessageFile]) -> Iterator[Sighting[MessageFile]]:
        words = files.keyword_letters(self._maildir, directory)
        for entry in entries:
            with suppress(FileNotFoundError, UnreadableFile):
                yield Sighting(
                    entry,
                    _key_of(self._maildir, entry),
                    self._roles[directory],
                    Event.FOUND,
                    keywords=keywords_among(words.get(flag, "") for flag in entry.flags),
                    is_read="S" in entry.flags,
                    is_flagged=not set("FRD").isdisjoint(entry.flags),
                )


@lru_cache(maxsize=3 * SEARCH_DEPTH)  # a Maildir's files never change
def _key_of(maildir: Path, entry: MessageFile) -> Key:
    return key_of(files.read_message(maildir, entry, files.START_BYTES)[0])


@contextmanager
def opened(maildir: Path, settings: Folders, site: MaildirPath) -> Iterator[MaildirMailbox]:
    try:
        yield MaildirMailbox(maildir, settings, site)
    except OSError as fault:
        raise NbfilterdError(f"cannot move mail in {maildir}: {fault.strerror}") from None


def _move(maildir: Path, entry: MessageFile, directory: str) -> MessageFile:
    """One rename. Only the server may give a keyword its letter, so those that the target lacks are dropped."""
    words = files.keyword_letters(maildir, entry.directory)
    letters = {word: letter for letter, word in files.keyword_letters(maildir, directory).items()}
    flags = sorted(letters.get(words.get(flag, ""), "") if flag.islower() else flag for flag in entry.flags)
    # A new name, as the server may still list the old one in a folder that the message has been in before.
    name = f"{int(time.time())}.R{os.urandom(8).hex()}.nbfilterd{''.join(entry.unique.partition(',')[1:])}"
    is_new = entry.subdirectory == "new" and not flags  # and no client has been told of it yet
    moved = MessageFile(directory, *(("new", name) if is_new else ("cur", f"{name}:2,{''.join(flags)}")))
    provide_folder(maildir, directory)
    with files.opened(maildir, *entry[:2]) as source, files.opened(maildir, *moved[:2]) as target:
        os.rename(entry.name, moved.name, src_dir_fd=source, dst_dir_fd=target)
        os.fsync(target)
    return moved
