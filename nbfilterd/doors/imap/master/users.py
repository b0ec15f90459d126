"""Who a Dovecot's users are, and by which accounts a user's mail is reached."""

import math
import socket
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from nbfilterd.common.domain import SHARED, NbfilterdError
from nbfilterd.common.textfile import read_text
from nbfilterd.config import Config
from nbfilterd.config.mailboxes import ImapAccount, ImapMaster

LIST_SECONDS = 30.0
"""The users are listed again after this long."""

_ANSWER_SECONDS = 10


class Listing(NamedTuple):
    logins: list[str]  # after a fault, those of the last list that could be had
    fault: NbfilterdError | None
    made_at: float


_listings: dict[ImapMaster, Listing] = {}


def accounts_by_user(config: Config) -> dict[str, list[ImapAccount]]:
    """Each user's [[imap]] accounts or else, with [imap_master], their mailboxes on that server."""
    found = defaultdict(list)
    for account in config.imap:
        found[config.users.name(account.name)].append(account)
    if master := config.imap_master:
        for login, user in watched(config, master).items():
            found[user].append(master.account(login))
    return dict(found)


def watched(config: Config, settings: ImapMaster) -> dict[str, str]:
    """Each login, and its user. No mailbox is there twice: two watchers would take each other's reports for moves."""
    users, unaliased = config.users, replace(config.users, aliases={})
    left_out = {SHARED, *map(users.name, (*users.opted_out, *(account.name for account in config.imap)))}
    mailboxes = {unaliased.name(login): login for login in sorted(listing(settings).logins, key=len)}
    return {login: user for login in mailboxes.values() if (user := users.name(login)) not in left_out}


def listing(settings: ImapMaster) -> Listing:
    last = _listings.get(settings, Listing([], None, -math.inf))
    if time.monotonic() > last.made_at + LIST_SECONDS:
        try:
            last = Listing(list_logins(settings), None, time.monotonic())
        except NbfilterdError as fault:
            last = Listing(last.logins, fault, time.monotonic())
        _listings[settings] = last
    return last


def list_logins(settings: ImapMaster) -> list[str]:
    path = settings.users_file or settings.users_socket
    listed = _from_file(path) if settings.users_file else _from_userdb(path)
    if logins := [login for login in listed if login.isprintable() and "/" not in login]:
        return logins
    advice = "" if settings.users_file else "; if Dovecot's userdb is static, set users_file"
    raise NbfilterdError(f"{path} lists no user{advice}")


def _from_file(path: Path) -> Iterator[str]:
    for number, line in enumerate(read_text(path).splitlines(), 1):
        name = line.partition(":")[0].strip()
        if name and not name.startswith("#"):
            if any(char.isspace() or char in ',;"<>' for char in name):
                raise NbfilterdError(f"{path}, line {number}: give one login on each line, and nothing else")
            yield name


def _from_userdb(path: Path) -> Iterator[str]:
    """As `doveadm user '*'` asks. That command must read Dovecot's config and keys, which the daemon may not."""
    try:
        with socket.socket(socket.AF_UNIX) as link:
            link.settimeout(_ANSWER_SECONDS)
            link.connect(str(path))
            link.sendall(b"VERSION\t1\t0\nLIST\t1\tuser=*\tservice=imap\tprotocol=imap\n")
            with link.makefile(encoding="utf-8", errors="surrogateescape") as lines:
                for line in lines:
                    match line.rstrip("\n").split("\t"):
                        case ["LIST", "1", name]:
                            yield name
                        case ["DONE", "1", ""] | ["DONE", "1"]:
                            return
                        case ["DONE", *_]:
                            break
    except OSError as fault:
        raise NbfilterdError(f"cannot list the users at {path}: {fault.strerror or fault}") from None
    raise NbfilterdError(f"Dovecot failed to list its users at {path}; see its log, or set users_file")
