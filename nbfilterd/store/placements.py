"""Placements: where each of a user's messages was last seen, and who put it there. They hold no text."""

from collections.abc import Collection, Iterable, Mapping
from enum import IntFlag, StrEnum
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, select

from nbfilterd.common.batches import batches
from nbfilterd.common.domain import Role, Verdict
from nbfilterd.store import clock
from nbfilterd.store.queries import upsert
from nbfilterd.store.schema import placements


class Key(NamedTuple):
    """One delivery of one message. A copy made by a move has the same key; a message that was sent again has not."""

    identity: bytes
    delivery: bytes


class Placer(StrEnum):
    FILTER = "filter"
    USER = "user"
    HELD = "held"  # the user, among so many others that it was not learned
    UNKNOWN = "unknown"


class Keywords(IntFlag):
    NONE = 0
    JUNK = 1
    NOT_JUNK = 2
    BARE_JUNK = 4  # without the $, as a mail client's own filter also sets it
    BARE_NOT_JUNK = 8

    @property
    def as_standard(self) -> Keywords:
        """With each bare keyword taken for the one with a $."""
        return Keywords((self | self >> 2) & (Keywords.JUNK | Keywords.NOT_JUNK))

    def gained_since(self, before: Keywords) -> Keywords:
        """A bare keyword adds nothing to the one with a $."""
        return Keywords(self & ~(before | before << 2))


class Placement(NamedTuple):
    role: Role
    placer: Placer = Placer.UNKNOWN
    verdict: Verdict | None = None  # ours, until the user has answered it
    keywords: Keywords = Keywords.NONE
    former_role: Role | None = None  # where a copy may have stayed behind
    bound_for: Role | None = None  # we are moving it there, and have not yet seen it arrive


_AMONG = select(placements).where(placements.c.identity.in_(bindparam("identities", expanding=True)))
_OF_USER = _AMONG.where(placements.c.user == bindparam("of_user"))


def _placement(row: Row[Any]) -> Placement:
    return Placement(
        Role(row.role),
        Placer(row.placer),
        row.verdict and Verdict(row.verdict),
        Keywords(row.keywords),
        row.former_role and Role(row.former_role),
        row.bound_for and Role(row.bound_for),
    )


def find(connection: Connection, user: str, identities: Iterable[bytes]) -> dict[Key, Placement]:
    """Every delivery of these messages."""
    return {
        Key(row.identity, row.delivery): _placement(row)
        for batch in batches(set(identities))
        for row in connection.execute(_OF_USER, {"of_user": user, "identities": batch})
    }


def save(connection: Connection, user: str, placed: Mapping[Key, Placement]) -> None:
    common = {"user": user, "seen_at": clock.now(connection)}
    rows = [
        {**common, **key._asdict(), **placement._asdict(), "keywords": int(placement.keywords)}
        for key, placement in sorted(placed.items())  # one order for every writer, so no deadlock
    ]
    upsert(connection, placements, rows)


def users_since(connection: Connection, since: float, only_unsure: bool = False) -> list[str]:
    """Those in whose folders mail has been seen, or of whose mail we have put some in Unsure."""
    query = select(placements.c.user).where(placements.c.seen_at >= since).distinct()
    is_ours = placements.c.placer == Placer.FILTER, placements.c.verdict == Verdict.UNSURE
    return list(connection.scalars(query.where(*is_ours) if only_unsure else query))


def has_held(connection: Connection, user: str, role: Role, since: float) -> bool:
    recent = select(placements.c.role).where(placements.c.user == user, placements.c.seen_at >= since)
    held = recent.where(placements.c.placer == Placer.HELD, placements.c.role == role)
    return connection.execute(held.limit(1)).first() is not None


def filed_as_spam(connection: Connection, identities: Collection[bytes]) -> set[bytes]:
    """Those that the filter itself put in a spam folder, for any user, and that no user has placed since."""
    filed, placed = set(), set()
    for batch in batches(identities):
        for row in connection.execute(_AMONG, {"identities": batch}):
            if row.bound_for == Role.SPAM or (row.role, row.placer) == (Role.SPAM, Placer.FILTER):
                filed.add(row.identity)
            elif row.placer == Placer.USER:
                placed.add(row.identity)
    return filed - placed
