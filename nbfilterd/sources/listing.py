"""List a source's messages, in order, reading no more than that needs. Nothing in a source is ever changed."""

import io
import mmap
import os
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from nbfilterd.common.domain import NbfilterdError
from nbfilterd.mailbox.maildir.layout import SUBDIRECTORIES, is_flagged_deleted
from nbfilterd.mailbox.maildir.packing import DBOX, OVER_IMAP
from nbfilterd.sources import formats
from nbfilterd.sources.item import Item, Skip, Unreadable, unpacked

_DBOX_SIGNS = ("dbox-Mails", "../dbox-Mails", "INBOX/dbox-Mails", "mailboxes/INBOX/dbox-Mails", "dovecot.map.index.log")
_is_inside_apple_mailbox = re.compile(r"Data|Messages|\d|[0-9A-F]{8}(?:-[0-9A-F]+){4}", re.IGNORECASE).fullmatch


def list_path(path: str) -> list[Item]:
    try:
        mode = Path(path).stat().st_mode
        if stat.S_ISREG(mode):
            return _file(path)
        if not stat.S_ISDIR(mode):
            return list_bytes(path, Path(path).read_bytes())  # a pipe can be read only once
        if folders := [Path(path, name) for name in SUBDIRECTORIES if Path(path, name).is_dir()]:
            return _maildir(folders)
        if any(os.path.exists(f"{path}/{sign}") for sign in _DBOX_SIGNS):  # noqa: PTH110 - never raises
            raise NbfilterdError(f"{path}: this mail is in {DBOX} format; {OVER_IMAP}")
        return _maildir([Path(path)]) if Path(path).name in SUBDIRECTORIES else list(_folder(path))
    except OSError as fault:
        raise NbfilterdError(f"{fault.filename or path}: {fault.strerror}") from None


def list_bytes(source: str, data: bytes) -> list[Item]:
    try:
        data = unpacked(data)
    except Unreadable as why:
        return [Item(source, why)]
    spans = enumerate(formats.mbox_spans(data), 1)
    entries = [Item(source, data[start:end], None, number, needs_header=True) for number, (start, end) in spans]
    return entries or [Item(source, data, needs_header=True)]


def spool(messages: Iterable[tuple[str, bytes, bool]], file: IO[bytes]) -> list[Item]:
    """Keep (name, bytes, is deleted) of messages that can be fetched only once in a file, which must stay open."""
    items = []
    for name, raw, is_deleted in messages:
        start = file.tell()
        items.append(Item(name, file.fileno(), (start, start + file.write(raw)), None, is_deleted))
    file.flush()
    return items


def _is_one_message(name: str) -> bool:
    return name.lower().endswith((".eml", ".emlx"))


def _file(path: str) -> list[Item]:
    if path.lower().endswith((".csv", ".tsv")):  # a cell may well start as a header does
        return [Item(path, Unreadable(Skip.NOT_MAIL, "a table"))]
    spans = enumerate([] if _is_one_message(path) else _mbox_spans(path), 1)
    entries = [Item(path, path, span, number, needs_header=True) for number, span in spans]
    return entries or [Item(path, path, needs_header=True)]


def _mbox_spans(path: str) -> list[tuple[int, int]]:
    try:
        with io.FileIO(path) as file:  # a buffered file costs three times as much
            if b"From " not in file.read(64):
                return []
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                return formats.mbox_spans(data)
    except OSError:
        return []  # reading it will name the cause


def _maildir(folders: list[Path]) -> list[Item]:
    files = (entry for folder in folders for entry in os.scandir(folder) if entry.is_file())
    return [
        Item(entry.path, Unreadable(Skip.CLIENT_FILE))
        if entry.name.startswith(".")
        else Item(entry.path, entry.path, is_flagged_deleted=is_flagged_deleted(entry.name), needs_header=True)
        for entry in sorted(files, key=lambda entry: entry.name)
    ]


def _apple_messages(folder: os.DirEntry[str]) -> Iterator[Item]:
    """Apple Mail spreads one mailbox over NAME.mbox/UUID/Data/1/2/Messages. A NAME.mbox inside it is a subfolder."""
    if _is_inside_apple_mailbox(folder.name) and folder.is_dir(follow_symlinks=False):
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if entry.name.endswith(".emlx") and not entry.name.startswith("."):
                yield from _file(entry.path)
            else:
                yield from _apple_messages(entry)


def _folder(path: str) -> Iterator[Item]:
    for entry in sorted(os.scandir(path), key=lambda entry: entry.name):
        if entry.is_dir():
            yield from list(_apple_messages(entry)) or [Item(entry.path, Unreadable(Skip.SUBFOLDER))]
        elif entry.name.startswith(".") or (not _is_one_message(entry.name) and formats.is_client_file(entry.name)):
            yield Item(entry.path, Unreadable(Skip.CLIENT_FILE))
        elif entry.is_file():
            yield from _file(entry.path)
        else:
            yield Item(entry.path, Unreadable(Skip.UNREADABLE, "not a regular file"))
