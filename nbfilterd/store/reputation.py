"""Each lesson under its sender's keys. The rows repeat what the lessons say, so that adding them up reads no excerpt.

Whoever writes lessons keeps them in step. They are not exported, as they can be made again.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, select

from nbfilterd.common.batches import batches
from nbfilterd.common.domain import Label, Origin
from nbfilterd.senders.records import SenderRecord, SenderRecords
from nbfilterd.store.lessons import Lesson
from nbfilterd.store.lookups import LookupTable
from nbfilterd.store.queries import upsert
from nbfilterd.store.schema import lesson_senders

_IS = {label: lesson_senders.c.label == label.value for label in Label}
_SUMS: tuple[ColumnElement[Any], ...] = (
    *(func.count().filter(_IS[label]) for label in Label),
    *(func.count().filter(_IS[label], lesson_senders.c.is_heard) for label in Label),
    *(func.coalesce(func.max(lesson_senders.c.learned_at).filter(_IS[label]), 0.0) for label in Label),
)
REPUTATION = LookupTable[int, SenderRecord](lesson_senders, SenderRecord, sums=_SUMS, by_user=SenderRecords)

_OF_LESSONS = select(lesson_senders).where(lesson_senders.c.identity.in_(bindparam("identities", expanding=True)))
_DELETE = delete(lesson_senders).where(*(column == bindparam(column.name) for column in lesson_senders.primary_key))


class Row(NamedTuple):
    sender: int
    user: str
    identity: bytes
    label: str
    is_heard: bool
    learned_at: float | None


def row_of(key: int, lesson: Lesson) -> Row:
    is_heard = lesson.in_shared or not lesson.in_own  # one that feeds neither model repeats another user's
    learned_at = lesson.learned_at if lesson.origin is Origin.CORRECTION else None
    return Row(key, lesson.user, lesson.identity, lesson.label, is_heard, learned_at)


def put(connection: Connection, lessons: Sequence[tuple[Lesson, Collection[int]]]) -> None:
    """New lessons, or those learned anew, each with its keys."""
    remove(connection, [lesson for lesson, _ in lessons])
    _save(connection, [row_of(key, lesson) for lesson, keys in lessons for key in keys])


def revise(connection: Connection, lessons: Iterable[Lesson]) -> None:
    found = _rows_of(connection, lessons)
    _save(connection, [new for row, lesson in found if (new := row_of(row.sender, lesson)) != row])


def remove(connection: Connection, lessons: Iterable[Lesson]) -> None:
    discard(connection, [row for row, _ in _rows_of(connection, lessons)])


def discard(connection: Connection, rows: Collection[Row]) -> None:
    if rows:
        connection.execute(_DELETE, [row._asdict() for row in rows])
        REPUTATION.announce(connection, {row.sender for row in rows})


def everything(connection: Connection) -> set[Row]:
    return {Row(*row) for row in connection.execute(select(lesson_senders))}


def _save(connection: Connection, rows: Sequence[Row]) -> None:
    upsert(connection, lesson_senders, [row._asdict() for row in rows])
    REPUTATION.announce(connection, {row.sender for row in rows})


def _rows_of(connection: Connection, lessons: Iterable[Lesson]) -> Iterator[tuple[Row, Lesson]]:
    for batch in batches(lessons):
        wanted = {lesson.key: lesson for lesson in batch}
        rows = connection.execute(_OF_LESSONS, {"identities": [lesson.identity for lesson in batch]}).all()
        yield from ((Row(*row), wanted[key]) for row in rows if (key := (row.user, row.identity)) in wanted)
