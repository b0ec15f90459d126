"""Which directory of a Maildir holds which IMAP folder."""

import re
from contextlib import suppress
from pathlib import Path

from imapclient import imap_utf7

from nbfilterd.common.domain import Role, Verdict
from nbfilterd.config.mailboxes import Folders
from nbfilterd.config.maildir_path import MaildirPath, inbox_directory
from nbfilterd.mailbox import folders
from nbfilterd.mailbox.maildir import layout

INBOX = "INBOX"


def directory_name(folder: str, is_nested: bool = False) -> str:
    """The name "Lists/Café", with or without "INBOX.", gives ".Lists.Caf&AOk-", or nested "Lists/Caf&AOk-"."""
    below_inbox = re.sub(r"(?i)^[./]*INBOX(?:[./]|$)", "", folder)
    levels = (level.lstrip(".") for level in re.split("/" if is_nested else "[./]", below_inbox))
    encoded = [imap_utf7.encode(level).decode() for level in levels if level]
    return "/".join(encoded) if is_nested else "".join("." + level for level in encoded)


def folder_name(directory: str) -> str:
    """The reverse, with the layout's sign between levels. A name that is not modified UTF-7 is taken as it stands."""
    name = directory.removeprefix(".") or INBOX
    try:
        return str(imap_utf7.decode(name.encode("ascii")))
    except UnicodeError:
        return name


def role_of_directory(directory: str, settings: Folders) -> Role:
    return folders.role_of(_path_of(directory), settings)


def directory_for(maildir: Path, verdict: Verdict | None, settings: Folders, site: MaildirPath | None = None) -> str:
    """Where mail with this verdict goes, or with none. `site` is the path of all the users' Maildirs.

    The disk does not say which folder is \\Junk, so unless the config does, spam goes to one with a usual name.
    """
    folder = folders.destination(verdict, settings) if verdict else INBOX
    if not directory_name(folder):
        return inbox_directory(maildir) or ""
    if verdict is Verdict.SPAM and not settings.spam:
        with suppress(FileNotFoundError):
            for directory in sorted(
                layout.directories_in(maildir), key=lambda name: (name.lstrip(".") != "Junk", name)
            ):
                is_extra = any(folders.is_named(_path_of(directory), name) for name in settings.also_spam)
                if role_of_directory(directory, settings) is Role.SPAM and not is_extra:
                    return directory
    return directory_name(folder, layout.is_nested(maildir, site))


def _path_of(directory: str) -> folders.FolderPath:
    return folders.path_of(folder_name(directory), "." if directory.startswith(".") else "/")
