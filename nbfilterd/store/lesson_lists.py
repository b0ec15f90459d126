"""Lessons in the order of their times, a page at a time, for people to look through."""

from heapq import merge
from typing import NamedTuple

from sqlalchemy import Connection, Table, false, func, select, true

from nbfilterd.common.domain import SHARED, Label, Origin
from nbfilterd.store.schema import lessons, undone


class Listed(NamedTuple):
    moment: float
    user: str
    identity: bytes
    excerpt: bytes = b""


class Selection(NamedTuple):
    user: str  # the shared model's name stands for everybody
    only_corrections: bool = False
    only_undone: bool = False


def newest(
    connection: Connection, selection: Selection, before: float | None, most: int, with_excerpts: bool
) -> list[Listed]:
    table: Table = undone if selection.only_undone else lessons
    moment = table.c.seen_at if selection.only_undone else table.c.learned_at
    columns = (moment, table.c.user, table.c.identity, *[table.c.excerpt] * with_excerpts)
    query = select(*columns).order_by(moment.desc()).limit(most)
    if before is not None:
        query = query.where(moment < before)
    if selection.only_corrections:
        query = query.where(table.c.origin == Origin.CORRECTION)
    if selection.user != SHARED:
        queries = [query.where(table.c.user == selection.user)]
    else:  # the index by time begins with this flag
        queries = (
            [query] if selection.only_undone else [query.where(lessons.c.in_shared == it) for it in (true(), false())]
        )
    runs = [[Listed(*row) for row in connection.execute(each)] for each in queries]
    return list(merge(*runs, key=lambda each: -each.moment))[:most]


def newest_shared(connection: Connection, by_administrator: bool, most: int) -> list[tuple[str, bytes]]:
    """The keys of the shared model's newest lessons: the administrator's, or else the users'."""
    query = select(lessons.c.user, lessons.c.identity).order_by(lessons.c.learned_at.desc()).limit(most)
    if by_administrator:
        query = query.where(lessons.c.user == SHARED)
    else:
        query = query.where(lessons.c.in_shared == true(), lessons.c.user != SHARED)
    return [(user, identity) for user, identity in connection.execute(query)]


def counts_by_user(connection: Connection, only_own: bool = False) -> dict[tuple[str, Label], int]:
    """All that each user has taught, or what is in their own model."""
    query = select(lessons.c.user, lessons.c.label, func.count()).group_by(lessons.c.user, lessons.c.label)
    rows = connection.execute(query.where(lessons.c.in_own) if only_own else query)
    return {(user, Label(label)): count for user, label, count in rows}
