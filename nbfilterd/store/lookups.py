"""Lookup tables: those that judging consults, and that a daemon therefore keeps in memory.

Whoever writes one calls `announce` in the same transaction. That adds a row to a short, numbered log, and a process
follows by reading again only the keys that the rows after its position name.
"""

import secrets
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

from msgspec import msgpack
from sqlalchemy import ColumnElement, Connection, Select, Table, bindparam, delete, func, select

from nbfilterd.common.batches import batches
from nbfilterd.store import changes, schema
from nbfilterd.store.changes import START, Position
from nbfilterd.store.queries import insert_into
from nbfilterd.store.schema import lookup_changes, metadata

MAX_LOG_ROWS = 1000
"""A process that falls further behind reads every table again."""

MAX_ANNOUNCED_KEYS = 5000
"""With more, it is quicker to read the table again."""

_LAST = select(lookup_changes.c.number, lookup_changes.c.stamp).order_by(lookup_changes.c.number.desc()).limit(1)
_ROWS_FROM = select(lookup_changes).where(lookup_changes.c.number >= bindparam("first")).order_by("number")


@dataclass(frozen=True, eq=False)
class LookupTable[K, V]:
    """A table's first column is its key. Each user, and the site as SHARED, may have one row for a key."""

    table: Table
    value: Callable[..., V]  # is given the columns, and makes something hashable of them
    columns: tuple[str, ...] = ()
    sums: tuple[ColumnElement[Any], ...] = ()  # in place of columns, where a user has many rows for a key
    where: ColumnElement[bool] | None = None  # which of the rows
    by_user: Callable[[dict[str, V]], dict[str, V]] = dict  # what holds a key's values

    def read(self, connection: Connection, keys: Iterable[K] | None = None) -> dict[K, dict[str, V]]:
        """For each key that has rows, the values by user. Keys may share a dict, so never change one."""
        if keys is None:
            results = [connection.execute(_query(self).execution_options(yield_per=MAX_ANNOUNCED_KEYS))]
        else:
            results = [connection.execute(_query(self, by_key=True), {"keys": batch}) for batch in batches(keys)]
        found: dict[K, dict[str, V]] = {}
        alike: dict[Any, dict[str, V]] = {}  # most keys have one row, and many of those say the same
        crowded: dict[K, dict[str, V]] = {}
        for row in (row for result in results for rows in result.partitions() for row in rows):
            key, rest = row[0], row[1:]
            if (one := alike.get(rest)) is None:
                one = alike[rest] = self.by_user({rest[0]: self.value(*rest[1:])})
            if (first := found.setdefault(key, one)) is not one:
                if key not in crowded:
                    crowded[key] = self.by_user(first)
                crowded[key] |= one
        found.update(crowded)
        return found

    def announce(self, connection: Connection, keys: Collection[K] | None = None) -> None:
        """Say that the rows of these keys have changed or, with none given, that any row may have."""
        if keys is None or len(keys) > MAX_ANNOUNCED_KEYS:
            _append(connection, self.table.name, None)
        elif keys:
            _append(connection, self.table.name, msgpack.encode(list(keys)))


class _ModelEnds(LookupTable[str, int]):
    def read(self, connection: Connection, keys: Iterable[str] | None = None) -> dict[str, dict[str, int]]:
        found = (changes.ends(connection, users) for users in ([None] if keys is None else batches(keys)))
        return {user: {user: stamp} for some in found for user, stamp in some.items()}


MODEL_ENDS: LookupTable[str, int] = _ModelEnds(schema.changes, int)
"""Who has a model, and the last stamp of its log. With it a daemon need not ask the store about each user."""


@cache
def _query(lookup: LookupTable[Any, Any], by_key: bool = False) -> Select[*tuple[Any, ...]]:
    key = lookup.table.c[0]
    query = select(key, lookup.table.c.user, *(lookup.table.c[name] for name in lookup.columns))
    if lookup.where is not None:
        query = query.where(lookup.where)
    if lookup.sums:
        query = query.add_columns(*lookup.sums).group_by(key, lookup.table.c.user)
    return query.where(key.in_(bindparam("keys", expanding=True))) if by_key else query


def announce_all(connection: Connection) -> None:
    """Every process reads every table again. The keys in the log go too, as they may be those of an erased user."""
    number = _append(connection, "", None)
    connection.execute(delete(lookup_changes).where(lookup_changes.c.number < number))


def last_position(connection: Connection) -> Position:
    return Position(*(connection.execute(_LAST).first() or START))


def changed_since(connection: Connection, position: Position | None) -> dict[str, set[Any] | None]:
    """By table, the keys that have changed; None where any may have."""
    rows = connection.execute(_ROWS_FROM, {"first": position.number}).all() if position else []
    if not rows or (rows[0].number, rows[0].stamp) != position:
        return dict.fromkeys(metadata.tables)
    changed: dict[str, set[Any] | None] = {}
    for row in rows[1:]:
        if row.changed_keys is None:
            changed[row.table_name] = None
        elif (keys := changed.setdefault(row.table_name, set())) is not None:
            keys.update(msgpack.decode(row.changed_keys))
    return changed


def _append(connection: Connection, table_name: str, keys: bytes | None) -> int:
    """Of two writers who want one number, the second waits for the first and takes the next: so none commits early."""
    following = select(func.coalesce(func.max(lookup_changes.c.number), 0) + 1).scalar_subquery()
    row = {"number": following, "stamp": secrets.randbits(62) + 1, "table_name": table_name, "changed_keys": keys}
    insert = insert_into(connection, lookup_changes).values(row).on_conflict_do_nothing()
    while (number := connection.execute(insert.returning(lookup_changes.c.number)).scalar()) is None:
        pass
    connection.execute(delete(lookup_changes).where(lookup_changes.c.number <= number - MAX_LOG_ROWS))
    return int(number)
