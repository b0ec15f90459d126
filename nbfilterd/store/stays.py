"""Stays: each time that a recent copy lay in a folder. Those that have not ended say where mail is now."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, select

from nbfilterd.common.batches import batches
from nbfilterd.common.domain import Role
from nbfilterd.store.queries import upsert
from nbfilterd.store.schema import stays


class Mover(StrEnum):
    """Who put a copy where it is."""

    UNKNOWN = ""  # it was delivered or found there
    FILTER = "filter"
    PAGE = "page"  # the filter, for somebody on the review page
    USER = "user"


class Stay(NamedTuple):
    identity: bytes
    seen_at: float
    mailbox: str  # an IMAP account's name, or a Maildir's path
    folder: str
    spot: str
    role: Role
    delivery: bytes
    mover: Mover = Mover.UNKNOWN
    left_at: float | None = None

    @property
    def place(self) -> tuple[str, str, str]:
        return self.mailbox, self.folder, self.spot


_OF_USER = select(*[stays.c[name] for name in Stay._fields]).where(stays.c.user == bindparam("of_user"))
_AMONG = stays.c.identity.in_(bindparam("identities", expanding=True))
_OF_MESSAGES = _OF_USER.where(_AMONG)
_IN_MAILBOX = _OF_USER.where(stays.c.mailbox == bindparam("of_mailbox"))
_IN_FOLDER = _IN_MAILBOX.where(stays.c.folder == bindparam("of_folder"))
_PRESENT = _IN_FOLDER.where(stays.c.left_at.is_(None))
_ENDED = _IN_FOLDER.where(stays.c.left_at > bindparam("since"))


def save(connection: Connection, user: str, changed: Iterable[Stay]) -> None:
    upsert(connection, stays, [{"user": user, **stay._asdict()} for stay in changed])


def of_messages(connection: Connection, user: str, identities: Iterable[bytes]) -> dict[bytes, list[Stay]]:
    """Oldest first."""
    found: dict[bytes, list[Stay]] = {}
    for batch in batches(set(identities)):
        rows = connection.execute(_OF_MESSAGES, {"of_user": user, "identities": batch})
        for stay in sorted(map(_stay, rows), key=lambda stay: stay.seen_at):
            found.setdefault(stay.identity, []).append(stay)
    return found


def present_in(connection: Connection, user: str, mailbox: str, folder: str) -> list[Stay]:
    return list(map(_stay, connection.execute(_PRESENT, {"of_user": user, "of_mailbox": mailbox, "of_folder": folder})))


def ended_in(connection: Connection, user: str, mailbox: str, folder: str, since: float) -> list[Stay]:
    terms = {"of_user": user, "of_mailbox": mailbox, "of_folder": folder, "since": since}
    return list(map(_stay, connection.execute(_ENDED, terms)))


def occupied_folders(connection: Connection, user: str, mailbox: str) -> set[str]:
    query = select(stays.c.folder).where(stays.c.user == user, stays.c.left_at.is_(None), stays.c.mailbox == mailbox)
    return set(connection.execute(query.distinct()).scalars())


def _stay(row: Sequence[Any]) -> Stay:
    identity, seen_at, mailbox, folder, spot, role, delivery, mover, left_at = row
    return Stay(identity, seen_at, mailbox, folder, spot, Role(role), delivery, Mover(mover), left_at)
