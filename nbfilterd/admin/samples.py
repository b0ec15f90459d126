"""A look at the site's newest mail, which shows what its servers really do. Only headers are kept; nothing changes."""

import heapq
import json
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from nbfilterd.admin.servers.dovecot import Dovecot
from nbfilterd.common.domain import NbfilterdError, Role
from nbfilterd.config.mailboxes import Folders, ImapAccount
from nbfilterd.config.maildir_path import MaildirPath
from nbfilterd.doors.imap import newest_in_inbox
from nbfilterd.mail.raw import split
from nbfilterd.mailbox.folders import path_of, role_of
from nbfilterd.mailbox.maildir import files

MAX_MAILDIRS = 30
MAX_LOGINS = 10  # each costs a connection, or a few processes
MESSAGES_PER_FOLDER = 20
_ROLES = (Role.INBOX, Role.SPAM)


class Sample(NamedTuple):
    role: Role
    header: bytes
    received: float
    is_read: bool


@dataclass
class Samples:
    messages: list[Sample] = field(default_factory=list)
    unreadable: Counter[str] = field(default_factory=Counter)  # by cause

    @property
    def of_each_kind(self) -> int:
        """How much spam, and how much read mail, there is at the least."""
        spam = sum(sample.role is Role.SPAM for sample in self.messages)
        return min(spam, sum(sample.role is Role.INBOX and sample.is_read for sample in self.messages))


def from_maildirs(path: MaildirPath, settings: Folders) -> Samples:
    found = Samples()
    for maildir in heapq.nlargest(MAX_MAILDIRS, (maildir for _, maildir in path.existing()), _last_delivery):
        with suppress(OSError):  # other checks tell of access
            for directory, role in files.folders_in(maildir, settings).items():
                if role in _ROLES:
                    _read_folder(maildir, directory, role, found)
    return found


def _last_delivery(maildir: Path) -> float:
    with suppress(OSError):
        return (maildir / "new").stat().st_mtime
    return 0.0


def _read_folder(maildir: Path, directory: str, role: Role, found: Samples) -> None:
    for entry in files.newest(maildir, files.entries_in(maildir, directory), MESSAGES_PER_FOLDER):
        try:
            start, received = files.read_message(maildir, entry, files.START_BYTES)
        except FileNotFoundError:
            continue
        except files.UnreadableFile as cause:
            found.unreadable[str(cause)] += 1
        else:
            found.messages.append(Sample(role, split(start)[0], received, "S" in entry.flags))


def from_dovecot(dovecot: Dovecot, users: list[str], settings: Folders) -> Samples:
    found = Samples()
    for user in users[:MAX_LOGINS]:
        with suppress(NbfilterdError, ValueError, KeyError):  # such as a user who has no mailbox yet
            found.messages += _fetch_newest(dovecot, user, settings)
    return found


def _fetch_newest(dovecot: Dovecot, user: str, settings: Folders) -> Iterator[Sample]:
    for folder in doveadm_rows(dovecot, "mailbox", "status", "-u", user, "messages", "*"):
        role, count = role_in(dovecot, folder["mailbox"], settings), int(folder["messages"])
        if role in _ROLES and count:
            newest = ("mailbox", folder["mailbox"], f"{max(count - MESSAGES_PER_FOLDER, 0) + 1}:{count}")
            for row in doveadm_rows(dovecot, "fetch", "-u", user, "hdr date.received flags", *newest):
                received = time.mktime(time.strptime(row["date.received"], "%Y-%m-%d %H:%M:%S"))
                yield Sample(role, row["hdr"].encode(errors="replace"), received, "\\Seen" in row["flags"])


def from_accounts(accounts: Iterable[ImapAccount]) -> Samples:
    found = Samples()
    for account in islice(accounts, MAX_LOGINS):
        with suppress(NbfilterdError):  # another check tells of the login
            for message in newest_in_inbox(account, MESSAGES_PER_FOLDER):
                found.messages.append(Sample(Role.INBOX, split(message.raw)[0], message.received, message.is_read))
    return found


def doveadm_rows(dovecot: Dovecot, *arguments: str) -> list[dict[str, str]]:
    rows: list[dict[str, str]] = json.loads(dovecot.run("doveadm", "-f", "json", *arguments) or "[]", strict=False)
    return rows


def role_in(dovecot: Dovecot, mailbox: str, settings: Folders) -> Role:
    """Of a folder as doveadm names it."""
    path = path_of(mailbox.removeprefix(dovecot.inbox["prefix"]), dovecot.inbox["separator"] or "/")
    return Role.SPAM if "/".join(path) == dovecot.spam_folder else role_of(path, settings)
