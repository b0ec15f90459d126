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
from nbfilterd.sources import formats
from nbfilterd.sources.item import Item, Skip, Unreadable

_MAILDIR_DELETED = re.compile(r"[:;!]2,[A-Z]*T")  # file systems without ":" get one of the others
_MAILDIR_FOLDERS = ("cur", "new")


def list_path(path: str) -> list[Item]:
    try:
        mode = Path(path).stat().st_mode
        if stat.S_ISREG(mode):
            return _file(path)
        if not stat.S_ISDIR(mode):
            return list_bytes(path, Path(path).read_bytes())  # a pipe can be read only once
        if folders := [Path(path, name) for name in _MAILDIR_FOLDERS if Path(path, name).is_dir()]:
            return _maildir(folders)
        return _maildir([Path(path)]) if Path(path).name in _MAILDIR_FOLDERS else list(_folder(path))
    except OSError as fault:
        raise NbfilterdError(f"{fault.filename or path}: {fault.strerror}") from None


def list_bytes(source: str, data: bytes) -> list[Item]:
    spans = formats.mbox_spans(data)
    entries = [Item(source, data[start:end], None, number) for number, (start, end) in enumerate(spans, 1)]
    return entries or [Item(source, data)]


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
    if _is_one_message(path):
        return [Item(path, path)]
    try:
        with io.FileIO(path) as file:  # a buffered file costs three times as much
            if b"From " not in file.read(64):
                return [Item(path, path)]
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                spans = formats.mbox_spans(data)
    except OSError:
        spans = []  # reading it will name the cause
    return [Item(path, path, span, number) for number, span in enumerate(spans, 1)] or [Item(path, path)]


def _maildir(folders: list[Path]) -> list[Item]:
    files = (entry for folder in folders for entry in os.scandir(folder) if entry.is_file())
    return [
        Item(entry.path, Unreadable(Skip.CLIENT_FILE))
        if entry.name.startswith(".")
        else Item(entry.path, entry.path, is_flagged_deleted=bool(_MAILDIR_DELETED.search(entry.name)))
        for entry in sorted(files, key=lambda entry: entry.name)
    ]


def _folder(path: str) -> Iterator[Item]:
    for entry in sorted(os.scandir(path), key=lambda entry: entry.name):
        if entry.is_dir():
            yield Item(entry.path, Unreadable(Skip.SUBFOLDER))
        elif entry.name.startswith(".") or (not _is_one_message(entry.name) and formats.is_client_file(entry.name)):
            yield Item(entry.path, Unreadable(Skip.CLIENT_FILE))
        elif entry.is_file():
            yield from _file(entry.path)
        else:
            yield Item(entry.path, Unreadable(Skip.UNREADABLE, "not a regular file"))
