"""Each model's numbered log of changes. The model's counts and weights are the sum of its rows.

A process follows another's writes by adding the rows after its position. Folding puts one row in place of many.
"""

import secrets
from collections.abc import Iterator
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, select

from nbfilterd.common.domain import SHARED, StoreUnavailable
from nbfilterd.model.model import Change
from nbfilterd.store import payload
from nbfilterd.store.schema import changes


class Position(NamedTuple):
    number: int = 0
    stamp: int = 0


START = Position()

_LAST_STAMPS = select(
    *(
        select(changes.c.stamp)
        .where(changes.c.user == bindparam(name))
        .order_by(changes.c.number.desc())
        .limit(1)
        .scalar_subquery()
        for name in ("shared", "user")
    )
)
_ROWS_FROM = (
    select(changes.c.number, changes.c.stamp, changes.c.size)
    .where(changes.c.user == bindparam("user"), changes.c.number >= bindparam("number"))
    .order_by(changes.c.number)
)
_PAYLOAD = select(changes.c.payload).where(changes.c.user == bindparam("user"), changes.c.number == bindparam("number"))


class LogRow(NamedTuple):
    position: Position
    size: int


def last_stamps(connection: Connection, user: str) -> tuple[int, int]:
    """Where the shared model's log and the user's end. One query, as every process asks often."""
    shared, own = connection.execute(_LAST_STAMPS, {"shared": SHARED, "user": user}).one()
    return shared or START.stamp, own or START.stamp


def ends(connection: Connection, users: list[str] | None = None) -> dict[str, int]:
    """The last stamp of each of these models that has a log or, with none named, of all."""
    last = select(changes.c.user, func.max(changes.c.number).label("number")).group_by(changes.c.user)
    found = (last if users is None else last.where(changes.c.user.in_(users))).subquery()
    is_last = (changes.c.user == found.c.user) & (changes.c.number == found.c.number)
    return dict(connection.execute(select(changes.c.user, changes.c.stamp).join(found, is_last)).all())


def moved(connection: Connection) -> set[str]:
    """The models whose logs this connection has moved, until somebody announces them and empties the set."""
    users: set[str] = connection.info.setdefault("moved models", set())
    return users


def after(connection: Connection, user: str, position: Position) -> list[LogRow] | None:
    """The rows to add to a model at this position; None if the log no longer passes through it."""
    rows = connection.execute(_ROWS_FROM, {"user": user, "number": position.number})
    entries = [LogRow(Position(number, stamp), size) for number, stamp, size in rows]
    if position == START:
        return entries
    return entries[1:] if entries and entries[0].position == position else None


def read(connection: Connection, user: str, entries: list[LogRow]) -> Iterator[Change]:
    for entry in entries:
        stored = connection.execute(_PAYLOAD, {"user": user, "number": entry.position.number}).scalar_one()
        try:
            yield payload.decode(stored)
        except ValueError:
            raise StoreUnavailable("the model's counts are damaged; `nbfilterd db rebuild` mends them") from None


def append(connection: Connection, user: str, last: Position, change: Change) -> LogRow:
    moved(connection).add(user)
    return _insert(connection, user, Position(last.number + 1, secrets.randbits(62) + 1), change)


def fold(connection: Connection, user: str, position: Position, total: Change) -> None:
    """Put `total`, the model at this position, in place of the rows up to it."""
    if after(connection, user, position) is not None:
        connection.execute(delete(changes).where(changes.c.user == user, changes.c.number <= position.number))
        _insert(connection, user, position, total)


def start_over(connection: Connection, user: str, total: Change) -> None:
    """Replace the whole log, so that every process loads the model anew. A model with no lessons has no rows."""
    moved(connection).add(user)
    connection.execute(delete(changes).where(changes.c.user == user))
    if total.spam or total.ham:
        append(connection, user, START, total)


def sizes(connection: Connection, user: str) -> list[int]:
    return [entry.size for entry in after(connection, user, START) or []]


def stamps(connection: Connection) -> dict[str, int]:
    """Where each model's log ends."""
    rows = connection.execute(select(changes.c.user, changes.c.stamp).order_by(changes.c.user, changes.c.number))
    return {user: stamp for user, stamp in rows}  # noqa: C416 - a Result only looks like a mapping


def _insert(connection: Connection, user: str, position: Position, change: Change) -> LogRow:
    encoded = payload.encode(change)
    connection.execute(changes.insert(), {"user": user, **position._asdict(), "size": len(encoded), "payload": encoded})
    return LogRow(position, len(encoded))
