"""The Maildir++ layout as Dovecot and Courier keep it: which directory holds which IMAP folder."""

import re
from pathlib import Path

from imapclient import imap_utf7

from nbfilterd.common.domain import Role, Verdict
from nbfilterd.config.mailboxes import Folders
from nbfilterd.mailbox import folders

INBOX = "INBOX"


def directory_name(folder: str) -> str:
    """Both "Lists/Café" and "INBOX.Lists.Café" give ".Lists.Caf&AOk-". The inbox is the Maildir itself."""
    levels = [level for level in re.split("[./]", folder) if level]
    if levels and levels[0].upper() == INBOX:
        del levels[0]
    return "".join("." + imap_utf7.encode(level).decode() for level in levels)


def folder_name(directory: str) -> str:
    """The reverse, with "." between levels. A name that is not modified UTF-7 is taken as it stands."""
    name = directory.removeprefix(".") or INBOX
    try:
        return str(imap_utf7.decode(name.encode("ascii")))
    except UnicodeError:
        return name


def directory_for(maildir: Path, verdict: Verdict, settings: Folders) -> str:
    """The disk does not say which folder is \\Junk, so unless the config does, spam goes to one with a usual name."""
    if verdict is Verdict.SPAM and not settings.spam:
        for directory in sorted((path.name for path in maildir.glob(".*/")), key=lambda name: (name != ".Junk", name)):
            path = folders.path_of(folder_name(directory), ".")
            is_extra = any(folders.is_named(path, name) for name in settings.also_spam)
            if folders.role_of(path, settings) is Role.SPAM and not is_extra:
                return directory
    return directory_name(folders.destination(verdict, settings))
