"""Read a Maildir as Dovecot and Courier keep it. Nothing here writes, and nothing follows a link out of it."""

import heapq
import os
import re
import stat
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from nbfilterd.common.domain import Role
from nbfilterd.config.mailboxes import Folders
from nbfilterd.mail.identity import BODY_WINDOW
from nbfilterd.mail.raw import MAX_HEADER_BYTES
from nbfilterd.mailbox.maildir.layout import SUBDIRECTORIES as SUBDIRECTORIES
from nbfilterd.mailbox.maildir.layout import directories_in
from nbfilterd.mailbox.maildir.names import role_of_directory as role_of_directory
from nbfilterd.mailbox.maildir.packing import SLACK_BYTES, is_packed, unpacked
from nbfilterd.mailbox.maildir.packing import UnreadableFile as UnreadableFile

START_BYTES = MAX_HEADER_BYTES + 2 * BODY_WINDOW  # enough to give a message's identity

_MAX_KEYWORD_FILE_BYTES = 16 * 1024
_WRITING_SECONDS = 10  # some programs write in place, and not in tmp
_starts_with_a_field = re.compile(rb"(?:\xef\xbb\xbf)?(?:From |[!-9;-~]+[ \t]*:)").match


class MessageFile(NamedTuple):
    """A message file."""

    directory: str  # of its folder: "", ".Junk" or "Lists/Python"
    subdirectory: str
    name: str

    def __str__(self) -> str:
        return os.path.join(*self)  # noqa: PTH118

    @property
    def unique(self) -> str:
        return self.name.partition(":")[0]

    @property
    def flags(self) -> str:
        return self.name.partition(":2,")[2]


def folders_in(maildir: Path, settings: Folders) -> dict[str, Role]:
    """By directory."""
    return {name: role_of_directory(name, settings) for name in directories_in(maildir)}


def entries_in(maildir: Path, directory: str) -> list[MessageFile]:
    found = []
    for subdirectory in SUBDIRECTORIES:
        with suppress(FileNotFoundError):
            names = os.listdir(maildir / directory / subdirectory)  # noqa: PTH208 - makes no Path for each message
            found += [MessageFile(directory, subdirectory, name) for name in names if name[0] != "."]
    return found


def keyword_letters(maildir: Path, directory: str) -> dict[str, str]:
    """The keyword that each letter stands for in this folder's file names."""
    try:
        listing = _read(maildir, (directory, "dovecot-keywords"), _MAX_KEYWORD_FILE_BYTES)[0].decode("latin-1")
    except FileNotFoundError, UnreadableFile:
        return {}
    return {chr(ord("a") + int(index)): name for index, name in re.findall(r"(?m)^(1?\d|2[0-5]) (\S+)", listing)}


def read_message(maildir: Path, entry: MessageFile, most: int) -> tuple[bytes, float]:
    """Its first bytes, unpacked, and when it was received. Raises FileNotFoundError if it is gone or not written."""
    raw, received = _read(maildir, entry, most)
    if not raw and received > time.time() - _WRITING_SECONDS:
        raise FileNotFoundError(entry.name)
    raw = unpacked(raw, most)
    if not _starts_with_a_field(raw):
        raise UnreadableFile("it does not start with a mail header")
    return raw, received


def _read(maildir: Path, parts: tuple[str, ...], most: int) -> tuple[bytes, float]:
    try:
        with opened(maildir, *parts) as descriptor:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise UnreadableFile("it is not a plain file")
            data = os.read(descriptor, min(most, status.st_size))
            if status.st_size > most and is_packed(data):
                data += os.read(descriptor, SLACK_BYTES)
            return data, status.st_mtime
    except FileNotFoundError, PermissionError:
        raise
    except OSError as fault:
        raise UnreadableFile(fault.strerror) from None


@contextmanager
def opened(maildir: Path, *parts: str) -> Iterator[int]:
    """A user can plant links and pipes in a Maildir, and we may have the right to read everybody's."""
    descriptor = os.open(maildir, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for part in filter(None, "/".join(parts).split("/")):
            parent, descriptor = descriptor, os.open(part, os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
            os.close(parent)
        yield descriptor
    finally:
        os.close(descriptor)


def newest(maildir: Path, entries: Collection[MessageFile], most: int) -> list[MessageFile]:
    def received(entry: MessageFile) -> float:
        with suppress(OSError):
            return os.lstat(f"{maildir}/{entry}").st_mtime
        return 0.0

    return heapq.nlargest(most, entries, received)
