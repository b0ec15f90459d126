"""Stays: each time that a recent copy lay in a folder. Those that have not ended say where mail is now."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, select

from nbfilterd.common.domain import Role
from nbfilterd.store.queries import rows_of_keys, upsert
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


_ALL = select(*[stays.c[name] for name in Stay._fields])
_OF_USER = _ALL.where(stays.c.user == bindparam("of_user"))
_IN_MAILBOX = _OF_USER.where(stays.c.mailbox == bindparam("of_mailbox"))
_IN_FOLDER = _IN_MAILBOX.where(stays.c.folder == bindparam("of_folder"))
_PRESENT = _IN_FOLDER.where(stays.c.left_at.is_(None))
_ENDED = _IN_FOLDER.where(stays.c.left_at > bindparam("since"))


def save(connection: Connection, user: str, changed: Iterable[Stay]) -> None:
    upsert(connection, stays, [{"user": user, **stay._asdict()} for stay in changed])


def of_messages(connection: Connection, user: str, identities: Iterable[bytes]) -> dict[bytes, list[Stay]]:
    """Oldest first."""
    return {key[1]: found for key, found in of_keys(connection, ((user, each) for each in identities)).items()}


def of_keys(connection: Connection, keys: Iterable[tuple[str, bytes]]) -> dict[tuple[str, bytes], list[Stay]]:
    """Oldest first."""
    found: dict[tuple[str, bytes], list[Stay]] = {}
    for key, row in rows_of_keys(connection, _ALL.order_by(stays.c.seen_at), stays, keys):
        found.setdefault(key, []).append(_stay(row))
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
