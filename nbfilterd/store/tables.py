"""Work on every table at once."""

import time

from sqlalchemy import Connection, Table, delete, func, select

from nbfilterd.common.domain import DAY
from nbfilterd.store import lookups, sent
from nbfilterd.store.schema import (
    activity,
    answered,
    deliveries,
    leases,
    lessons,
    lookup_changes,
    metadata,
    move_requests,
    placements,
    pulled,
    reports,
    reviews,
    stays,
    undone,
    withdrawn,
)

PASSING = frozenset(
    table.name for table in (pulled, reports, leases, lookup_changes, move_requests, reviews, deliveries, stays, undone)
)
"""Never backed up or exported: three belong to running daemons, and the records must not outlive their days."""


def lasting() -> list[Table]:
    return [table for table in metadata.sorted_tables if table.name not in PASSING]


def is_empty(connection: Connection) -> bool:
    """Whether no model has any lesson."""
    return connection.execute(select(lessons.c.user).limit(1)).first() is None


def clear(connection: Connection) -> None:
    for table in (*lasting(), reports, pulled):  # a wave rests on the lessons that go
        connection.execute(delete(table))
    lookups.announce_all(connection)


def erase_user(connection: Connection, user: str) -> None:
    for table in metadata.sorted_tables:
        if "user" in table.c:
            connection.execute(delete(table).where(table.c.user == user))
    lookups.announce_all(connection)


def prune(connection: Connection, before: float, most_per_user: int) -> None:
    """Bound the bookkeeping: placements, sent mail, withdrawn lessons and the daily counts."""
    connection.execute(delete(activity).where(activity.c.day < int(before // DAY)))
    connection.execute(delete(leases).where(leases.c.until < before))
    for table in (placements, withdrawn, answered):
        _keep_newest(connection, table, before, most_per_user)
    for lookup, most in ((sent.MESSAGE_IDS, sent.MAX_MESSAGE_IDS), (sent.CORRESPONDENTS, sent.MAX_CORRESPONDENTS)):
        if _keep_newest(connection, lookup.table, before, min(most, most_per_user)):
            lookup.announce(connection)


def _keep_newest(connection: Connection, table: Table, before: float, most_per_user: int) -> int:
    """Returns how many rows went."""
    gone = connection.execute(delete(table).where(table.c.seen_at < before)).rowcount
    crowded = select(table.c.user).group_by(table.c.user).having(func.count() > most_per_user)
    for user in connection.execute(crowded).scalars().all():
        times = select(table.c.seen_at).where(table.c.user == user).order_by(table.c.seen_at.desc())
        cutoff = connection.execute(times.offset(most_per_user).limit(1)).scalar_one()
        cutoff = min(cutoff, time.time() - DAY)  # without its placement, recent mail could be sorted twice
        gone += connection.execute(delete(table).where(table.c.user == user, table.c.seen_at <= cutoff)).rowcount
    return gone
