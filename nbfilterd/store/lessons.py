"""The lessons: one row for each message that a model has learned."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, select, update

from nbfilterd.common.batches import USUAL_SIZE, batches
from nbfilterd.common.domain import Label, Origin
from nbfilterd.store.queries import upsert
from nbfilterd.store.schema import lessons, replaced


class Lesson(NamedTuple):
    identity: bytes
    label: Label
    origin: Origin
    learned_at: float
    teacher: str | None
    coefficient: int | None


_COLUMNS = [lessons.c[name] for name in Lesson._fields]
_OF_USER = lessons.c.user == bindparam("of_user")
_AMONG = lessons.c.identity.in_(bindparam("identities", expanding=True))
_FIND = select(*_COLUMNS).where(_OF_USER, _AMONG)
_EXCERPTS = select(lessons.c.identity, lessons.c.excerpt).where(_OF_USER, _AMONG)
_NEWEST_FIRST = select(*_COLUMNS).where(_OF_USER).order_by(lessons.c.learned_at.desc(), lessons.c.identity.desc())
_IN_MARGIN = _NEWEST_FIRST.where(lessons.c.coefficient.is_not(None)).limit(bindparam("most"))
_UPDATE = update(lessons).where(_OF_USER, lessons.c.identity == bindparam("of_identity"))


def _lesson(row: Sequence[Any]) -> Lesson:
    identity, label, origin, *rest = row
    return Lesson(identity, Label(label), Origin(origin), *rest)


def find(connection: Connection, user: str, identities: Iterable[bytes]) -> dict[bytes, Lesson]:
    return {
        row.identity: _lesson(row)
        for batch in batches(identities)
        for row in connection.execute(_FIND, {"of_user": user, "identities": batch})
    }


def newest(connection: Connection, user: str, since: float = 0.0, most: int | None = None) -> list[Lesson]:
    query = _NEWEST_FIRST.where(lessons.c.learned_at >= since).limit(most)
    return [_lesson(row) for row in connection.execute(query, {"of_user": user})]


def recent_in_margin(connection: Connection, user: str, most: int) -> list[Lesson]:
    """The newest lessons that have a coefficient, oldest first."""
    return [_lesson(row) for row in connection.execute(_IN_MARGIN, {"of_user": user, "most": most})][::-1]


def with_excerpts(connection: Connection, user: str, wanted: Iterable[Lesson]) -> Iterator[tuple[Lesson, bytes]]:
    """Each lesson with its packed excerpt, in the order given, a batch in memory at a time."""
    for batch in batches(wanted):
        rows = connection.execute(_EXCERPTS, {"of_user": user, "identities": [lesson.identity for lesson in batch]})
        excerpts = {identity: excerpt for identity, excerpt in rows}  # noqa: C416 - a Result only looks like a mapping
        yield from ((lesson, excerpts[lesson.identity]) for lesson in batch)


def shuffled_excerpts(connection: Connection, user: str, label: Label) -> Iterator[bytes]:
    """In the order of their identities, which are hashes, so that the first few are a fair sample."""
    page = select(lessons.c.identity, lessons.c.excerpt).where(lessons.c.user == user, lessons.c.label == label)
    page, after = page.order_by(lessons.c.identity).limit(USUAL_SIZE), b""
    while rows := connection.execute(page.where(lessons.c.identity > after)).all():
        yield from (row.excerpt for row in rows)
        after = rows[-1].identity


def save(connection: Connection, user: str, rows: Sequence[tuple[Lesson, bytes]]) -> None:
    upsert(connection, lessons, [{"user": user, **lesson._asdict(), "excerpt": excerpt} for lesson, excerpt in rows])


def revise(connection: Connection, user: str, revised: Iterable[Lesson]) -> None:
    """Write every field but the excerpt."""
    rows: list[Mapping[str, object]] = [
        {"of_user": user, "of_identity": identity, **dict(zip(Lesson._fields[1:], fields, strict=True))}
        for identity, *fields in revised
    ]
    if rows:
        connection.execute(_UPDATE, rows)


def remove(connection: Connection, user: str, identities: Iterable[bytes]) -> None:
    """The lessons, and the labels that they had before."""
    for batch in batches(identities):
        for table in (lessons, replaced):
            connection.execute(delete(table).where(table.c.user == user, table.c.identity.in_(batch)))


def census(connection: Connection, user: str) -> Counter[tuple[Label, Origin]]:
    kind = (lessons.c.label, lessons.c.origin)
    rows = connection.execute(select(*kind, func.count()).where(lessons.c.user == user).group_by(*kind))
    return Counter({(Label(label), Origin(origin)): number for label, origin, number in rows})


def sizes(connection: Connection) -> dict[str, int]:
    """How many lessons each model has."""
    rows = connection.execute(select(lessons.c.user, func.count()).group_by(lessons.c.user).order_by(lessons.c.user))
    return {user: number for user, number in rows}  # noqa: C416
