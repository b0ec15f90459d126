"""Which directories of a Maildir are its folders. Nothing here writes, and no link is followed.

A folder's `directory` is its path from the Maildir, and tells the layout: ".Lists.Python" in Maildir++, and
"Lists/Python" in the nested one, Dovecot's LAYOUT=fs. The inbox's is "", unless the server keeps it beside the others.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from nbfilterd.config.maildir_path import INBOX_DIRECTORIES, MaildirPath, inbox_directory

SUBDIRECTORIES = ("new", "cur")  # in the order that a message passes them, so that a listing cannot miss it
MAX_LEVELS = 16

_RESERVED = (*SUBDIRECTORIES, "tmp")
_NEIGHBOURS_ASKED = 100
_DELETED = re.compile(r"[:;!]2,[A-Z]*T")  # copied to a file system without ":", a name gets one of the others


def is_flagged_deleted(file_name: str) -> bool:
    return bool(_DELETED.search(file_name))


def directories_in(maildir: Path) -> list[str]:
    """The inbox's first. One that holds no mail yet is listed too, as the server may be making it."""
    inbox, (dotted, nested) = inbox_directory(maildir) or "", _candidates(maildir)
    is_fs = _shows_nesting(maildir, dotted, nested) if nested else False
    found = dotted + nested if is_fs is None else nested if is_fs else dotted
    return [inbox, *sorted(name for name in found if name not in INBOX_DIRECTORIES)]


def is_nested(maildir: Path, site: MaildirPath | None) -> bool:
    """The layout for a new folder. A Maildir that has only an inbox shows none, so the other users' are asked."""
    if site and site.is_nested:
        return True
    others = (other for _, other in islice(site.existing(), _NEIGHBOURS_ASKED)) if site else ()
    for each in chain([maildir], others):
        with suppress(OSError):
            if (is_fs := _shows_nesting(each, *_candidates(each))) is not None:
                return is_fs
    return False


def levels_of(directory: str) -> list[str]:
    return directory[1:].split(".") if directory.startswith(".") else directory.split("/")


def _shows_nesting(maildir: Path, dotted: list[str], nested: list[str]) -> bool | None:
    """By most of its folders: a stray copy, or a folder that some program made in the wrong layout, does not decide."""
    in_dotted, in_nested = _count(maildir, dotted), _count(maildir, nested)
    return in_nested > in_dotted if in_nested or in_dotted else None


def _count(maildir: Path, directories: Iterable[str]) -> int:
    return sum(any(os.path.isdir(f"{maildir}/{each}/{sub}") for sub in SUBDIRECTORIES) for each in directories)  # noqa: PTH112 - never raises


def _candidates(maildir: Path) -> tuple[list[str], list[str]]:
    """In each layout."""
    names = _children(maildir)
    return [name for name in names if name[0] == "."], list(_trees(maildir, names, MAX_LEVELS))


def _trees(parent: Path, names: list[str], levels: int) -> Iterator[str]:
    for name in names if levels else ():
        if name[0] != "." and name not in _RESERVED:
            with suppress(OSError):  # such as a private directory beside the mail
                below = _children(parent / name)
                yield name
                yield from (f"{name}/{each}" for each in _trees(parent / name, below, levels - 1))


def _children(directory: Path) -> list[str]:
    """A linked directory is another name for a folder, or somebody else's."""
    with os.scandir(directory) as entries:
        return [entry.name for entry in entries if entry.is_dir(follow_symlinks=False)]
