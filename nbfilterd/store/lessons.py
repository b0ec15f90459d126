"""The lessons: one row for each message that a user, or the administrator, has taught.

A row stays its teacher's, and says which models it feeds. Where a function takes a `user`, the shared model's name
stands for every lesson in that model, whoever taught it; only `find` takes it for the administrator.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

from sqlalchemy import ColumnElement, Connection, and_, bindparam, delete, func, or_, select, true, update

from nbfilterd.common.batches import USUAL_SIZE, batches
from nbfilterd.common.domain import SHARED, Label, Origin
from nbfilterd.store.queries import rows_of_keys, upsert
from nbfilterd.store.schema import lessons, replaced

LessonKey = tuple[str, bytes]


class Lesson(NamedTuple):
    user: str  # who taught it; the shared model's name for the administrator
    identity: bytes
    label: Label
    origin: Origin
    learned_at: float
    in_own: bool = False
    in_shared: bool = False
    is_trusted: bool = False  # the shared model does not doubt it, as with the administrator's
    is_contrary: bool = False  # the shared model was sure of the opposite
    first_rank: float | None = None  # the log odds that the shared model gave it just before
    own_coefficient: int | None = None
    shared_coefficient: int | None = None

    @property
    def key(self) -> LessonKey:
        return self.user, self.identity

    @property
    def models(self) -> list[str]:
        return [model for model, is_fed in ((SHARED, self.in_shared), (self.user, self.in_own)) if is_fed]

    def origin_in(self, model: str) -> Origin:
        """One user's correction is firm in their own model. To everybody's it is one lesson among others."""
        return Origin.TRAINED if model == SHARED and not self.is_trusted else self.origin

    def coefficient_in(self, model: str) -> int | None:
        return self.shared_coefficient if model == SHARED else self.own_coefficient

    def with_coefficient(self, model: str, value: int | None) -> Self:
        return self._replace(shared_coefficient=value) if model == SHARED else self._replace(own_coefficient=value)


_LESSONS = select(*[lessons.c[name] for name in Lesson._fields])
_NEWEST_FIRST = _LESSONS.order_by(lessons.c.learned_at.desc(), lessons.c.identity.desc(), lessons.c.user)
_IS_SHARED = lessons.c.in_shared == true()
_OF_USER = lessons.c.user == bindparam("of_user")
_AMONG = lessons.c.identity.in_(bindparam("identities", expanding=True))
_FIND = _LESSONS.where(_OF_USER, _AMONG)
_FIND_ALL = _LESSONS.where(_AMONG)
_EXCERPTS = select(lessons.c.user, lessons.c.identity, lessons.c.excerpt).where(_AMONG)
_UPDATE = update(lessons).where(_OF_USER, lessons.c.identity == bindparam("of_identity"))


def _taught_by(user: str) -> ColumnElement[bool]:
    return _IS_SHARED if user == SHARED else lessons.c.user == user


def _feeding(model: str) -> ColumnElement[bool]:
    return _IS_SHARED if model == SHARED else and_(lessons.c.user == model, lessons.c.in_own)


def _lesson(row: Sequence[Any]) -> Lesson:
    user, identity, label, origin, *rest = row
    return Lesson(user, identity, Label(label), Origin(origin), *rest)


def find(connection: Connection, user: str, identities: Iterable[bytes]) -> dict[bytes, Lesson]:
    return {
        row.identity: _lesson(row)
        for batch in batches(identities)
        for row in connection.execute(_FIND, {"of_user": user, "identities": batch})
    }


def of_keys(connection: Connection, keys: Iterable[LessonKey]) -> dict[LessonKey, Lesson]:
    return {key: _lesson(row) for key, row in rows_of_keys(connection, _LESSONS, lessons, keys)}


def find_shared(connection: Connection, identities: Iterable[bytes]) -> list[Lesson]:
    """The shared model's lessons on these messages. Users who disagree can each have one."""
    rows = (row for batch in batches(identities) for row in connection.execute(_FIND_ALL, {"identities": batch}))
    return [_lesson(row) for row in rows if row.in_shared]


def newest(connection: Connection, user: str, since: float = 0.0, most: int | None = None) -> list[Lesson]:
    query = _NEWEST_FIRST.where(_taught_by(user), lessons.c.learned_at >= since).limit(most)
    return list(map(_lesson, connection.execute(query)))


def everybodys(connection: Connection) -> list[Lesson]:
    return list(map(_lesson, connection.execute(_LESSONS.order_by(*lessons.primary_key))))


def in_model(connection: Connection, model: str) -> list[Lesson]:
    """Oldest first."""
    return list(map(_lesson, connection.execute(_NEWEST_FIRST.where(_feeding(model)))))[::-1]


def recent_in_margin(connection: Connection, model: str, most: int) -> list[Lesson]:
    """The model's newest lessons that have a coefficient, oldest first."""
    coefficient = lessons.c.shared_coefficient if model == SHARED else lessons.c.own_coefficient
    query = _NEWEST_FIRST.where(_feeding(model), coefficient.is_not(None)).limit(most)
    return list(map(_lesson, connection.execute(query)))[::-1]


def recent_claims(connection: Connection, user: str, most: int) -> list[Lesson]:
    """The user's newest lessons but for mail that they merely kept, oldest first."""
    is_claim = or_(lessons.c.label == Label.SPAM, lessons.c.origin != Origin.INFERRED)
    return list(map(_lesson, connection.execute(_NEWEST_FIRST.where(_taught_by(user), is_claim).limit(most))))[::-1]


def close_calls(connection: Connection, band: float, most: int) -> list[tuple[float, Label]]:
    """Of the shared model's newer lessons, the first ranks that lie within `band` of 0, with their labels."""
    newer = select(lessons.c.first_rank, lessons.c.label).where(_IS_SHARED).order_by(lessons.c.learned_at.desc())
    rows = connection.execute(newer.limit(5 * most))
    return [(rank, Label(label)) for rank, label in rows if rank is not None and abs(rank) < band][:most]


def shared_by(connection: Connection, user: str) -> Counter[tuple[Label, bool]]:
    """How many of the shared model's lessons are this user's, by label and by whether they were contrary."""
    kind = (lessons.c.label, lessons.c.is_contrary)
    query = select(*kind, func.count().filter(lessons.c.in_shared)).where(lessons.c.user == user).group_by(*kind)
    return Counter({(Label(label), is_contrary): number for label, is_contrary, number in connection.execute(query)})


def sharers(connection: Connection) -> list[str]:
    """The users who have lessons in the shared model."""
    return list(connection.scalars(select(lessons.c.user).where(_IS_SHARED, lessons.c.user != SHARED).distinct()))


def has_other_sharers(connection: Connection, user: str) -> bool:
    others = select(lessons.c.user).where(_IS_SHARED, lessons.c.user.not_in((SHARED, user)))
    return connection.execute(others.limit(1)).first() is not None


def with_excerpts(connection: Connection, wanted: Iterable[Lesson]) -> Iterator[tuple[Lesson, bytes]]:
    """Each lesson with its packed excerpt, in the order given, a batch in memory at a time."""
    for batch in batches(wanted):
        query = _EXCERPTS.where(lessons.c.user.in_({lesson.user for lesson in batch}))
        rows = connection.execute(query, {"identities": [lesson.identity for lesson in batch]})
        excerpts = {(user, identity): excerpt for user, identity, excerpt in rows}
        yield from ((lesson, excerpts[lesson.key]) for lesson in batch)


def shuffled_excerpts(connection: Connection, user: str, label: Label) -> Iterator[bytes]:
    """In the order of their identities, which are hashes, so that the first few are a fair sample."""
    page = select(lessons.c.identity, lessons.c.excerpt).where(_taught_by(user), lessons.c.label == label)
    page, after = page.order_by(lessons.c.identity).limit(USUAL_SIZE), b""
    while rows := connection.execute(page.where(lessons.c.identity > after)).all():
        yield from (row.excerpt for row in rows)
        after = rows[-1].identity


def save(connection: Connection, rows: Sequence[tuple[Lesson, bytes]]) -> None:
    upsert(connection, lessons, [{**lesson._asdict(), "excerpt": excerpt} for lesson, excerpt in rows])


def revise(connection: Connection, revised: Iterable[Lesson]) -> None:
    """Write every field but the excerpt."""
    rows = [
        {"of_user": user, "of_identity": identity, **dict(zip(Lesson._fields[2:], fields, strict=True))}
        for user, identity, *fields in revised
    ]
    if rows:
        connection.execute(_UPDATE, rows)


def set_coefficients(connection: Connection, model: str, coefficients: Mapping[LessonKey, int | None]) -> None:
    column = "shared_coefficient" if model == SHARED else "own_coefficient"
    rows = [{"of_user": user, "of_identity": identity, column: it} for (user, identity), it in coefficients.items()]
    if rows:
        connection.execute(_UPDATE, rows)


def remove(connection: Connection, gone: Iterable[Lesson]) -> None:
    """The lessons, and the labels that they had before."""
    rows = [{"of_user": lesson.user, "of_identity": lesson.identity} for lesson in gone]
    for table in (lessons, replaced) if rows else ():
        is_gone = table.c.user == bindparam("of_user"), table.c.identity == bindparam("of_identity")
        connection.execute(delete(table).where(*is_gone), rows)


def census(connection: Connection, user: str, unshared: bool = False) -> Counter[tuple[Label, Origin]]:
    kind = (lessons.c.label, lessons.c.origin)
    query = select(*kind, func.count()).where(_taught_by(user)).group_by(*kind)
    rows = connection.execute(query.where(~lessons.c.in_shared) if unshared else query)
    return Counter({(Label(label), Origin(origin)): number for label, origin, number in rows})


def sizes(connection: Connection) -> dict[str, int]:
    """How many lessons the shared model has, and how many each user has taught."""
    of_users = select(lessons.c.user, func.count()).where(lessons.c.user != SHARED).group_by(lessons.c.user)
    rows = [(SHARED, census(connection, SHARED).total()), *connection.execute(of_users.order_by(lessons.c.user))]
    return {user: number for user, number in rows if number}
