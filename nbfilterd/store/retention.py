"""Which of the records about recent mail are past their time or their number, and erasing them."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, and_, delete, exists, func, or_, select, true, tuple_

from nbfilterd.common.domain import Role
from nbfilterd.store.reviews import IS_IN_UNSURE
from nbfilterd.store.schema import answered, deliveries, move_requests, reviews, stays, undone

STAYS_PER_DELIVERY = 2

_MOST_ERASED_AT_ONCE = 5000  # lessons wait for the write lock meanwhile


class Doomed(NamedTuple):
    table: Table
    which: ColumnElement[bool]

    def has_any(self, connection: Connection) -> bool:
        return connection.execute(select(self.table.c.user).where(self.which).limit(1)).first() is not None

    def erase_some(self, connection: Connection) -> None:
        key = self.table.primary_key.columns
        some = select(*key).where(self.which).limit(_MOST_ERASED_AT_ONCE).correlate(None)
        connection.execute(delete(self.table).where(tuple_(*key).in_(some)))


def old_reviews(connection: Connection, since: float, most: int) -> list[Doomed]:
    """Mail that still waits in the unsure folder outlasts the rest, and may take half of the room."""
    times = select(reviews.c.seen_at).order_by(reviews.c.seen_at.desc())
    cutoff = max(since, _time_of(connection, reviews, most))
    spared = connection.execute(times.where(IS_IN_UNSURE, reviews.c.seen_at <= cutoff).limit(most // 2)).scalars().all()
    which = reviews.c.seen_at <= cutoff
    if spared:
        cutoff = max(since, _time_of(connection, reviews, most - len(spared)))
        which = and_(reviews.c.seen_at <= cutoff, or_(reviews.c.seen_at < spared[-1], ~IS_IN_UNSURE))
    return [Doomed(reviews, which), _oldest(connection, undone, since, most)]


def all_reviews(connection: Connection, host: str) -> list[Doomed]:
    """Other machines may still have review on. A SQLite file is one machine's, though a container's name changes."""
    if connection.dialect.name == "sqlite":
        return [Doomed(reviews, true()), Doomed(undone, true())]
    return [Doomed(reviews, reviews.c.host == host), Doomed(undone, ~exists().where(reviews.c.host != host))]


def old_deliveries(connection: Connection, since: float, most: int) -> Doomed:
    return _oldest(connection, deliveries, since, most)


def old_stays(connection: Connection, since: float, most: int) -> Doomed:
    """Those of mail that waits on the review page last as long as its record."""
    is_listed = exists().where(reviews.c.identity == stays.c.identity, reviews.c.user == stays.c.user)
    has_waited = and_(stays.c.role == Role.UNSURE, is_listed)
    return Doomed(stays, and_(_oldest(connection, stays, since, STAYS_PER_DELIVERY * most).which, ~has_waited))


def old_move_requests(since: float) -> Doomed:
    return Doomed(move_requests, move_requests.c.asked_at < since)


def erase_messages(connection: Connection, user: str, identities: Collection[bytes]) -> int:
    """Every record of them. Returns how many there were."""
    return sum(
        connection.execute(delete(table).where(table.c.user + "" == user, table.c.identity.in_(identities))).rowcount
        for table in (reviews, deliveries, stays)
    ) + sum(
        connection.execute(delete(table).where(table.c.user == user, table.c.identity.in_(identities))).rowcount
        for table in (undone, answered)
    )


def _oldest(connection: Connection, table: Table, since: float, most: int) -> Doomed:
    return Doomed(table, table.c.seen_at <= max(since, _time_of(connection, table, most)))


def _time_of(connection: Connection, table: Table, place: int) -> float:
    """Of the row that has so many newer ones; 0 if there is none."""
    if connection.execute(select(func.count()).select_from(table)).scalar_one() <= place:
        return 0.0
    times = select(table.c.seen_at).order_by(table.c.seen_at.desc())
    return connection.execute(times.offset(place).limit(1)).scalar() or 0.0
