"""Whom the store knows. There is no table of users: a user is anybody who has had mail, a lesson or a mailbox here."""

from sqlalchemy import Connection, select

from nbfilterd.common.domain import SHARED
from nbfilterd.store.schema import activity, deliveries, lessons, marks

_TABLES = (activity, lessons, marks, deliveries)  # the last is slow to ask, and alone knows mail that was not judged


def is_known(connection: Connection, user: str) -> bool:
    return any(connection.execute(select(each.c.user).where(each.c.user == user).limit(1)).first() for each in _TABLES)


def names(connection: Connection) -> set[str]:
    found = (connection.execute(select(table.c.user).distinct()).scalars() for table in _TABLES[:-1])
    return {name for some in found for name in some} - {SHARED}
