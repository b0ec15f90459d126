"""Review records: each recent verdict, with enough of its message to show it and to learn it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import (
    Connection,
    Select,
    and_,
    case,
    exists,
    func,
    or_,
    select,
)

from nbfilterd.common.batches import batches
from nbfilterd.common.domain import SHARED, Reason, Role, Verdict
from nbfilterd.common.searching import search_words
from nbfilterd.store.queries import upsert
from nbfilterd.store.schema import deliveries, lessons, reviews, stays
from nbfilterd.store.stays import Mover

Query = TypeVar("Query", bound="Select[*tuple[Any, ...]]")

SECRET = "sign-in secret"
"""The name of the setting that holds it."""


class Record(NamedTuple):
    user: str
    identity: bytes
    seen_at: float
    verdict: Verdict
    reason: Reason
    score: float
    searched: str
    excerpt: bytes


class Scope(NamedTuple):
    """Which records to look at. The shared model's name stands for everybody's."""

    user: str
    since: float
    search: str = ""
    verdict: Verdict | None = None


class Census(NamedTuple):
    verdicts: Counter[Verdict]
    waiting: int  # unsure, with no lesson yet


_RECORDS = select(*[reviews.c[name] for name in Record._fields])
_IS_TAUGHT = exists().where(lessons.c.user == reviews.c.user, lessons.c.identity == reviews.c.identity)
_IS_WAITING = and_(reviews.c.verdict == Verdict.UNSURE, ~_IS_TAUGHT)


def _about_it(table: Any) -> Any:
    return exists().where(table.c.identity == reviews.c.identity, table.c.user == reviews.c.user)


_IS_UNANSWERED = and_(reviews.c.verdict == Verdict.UNSURE, ~_about_it(lessons))
_IS_UNWATCHED = ~_about_it(stays)
_LIES_THERE = _about_it(stays).where(stays.c.left_at + 0 == None)  # noqa: E711 - the sum keeps SQLite off the wrong index
_IN_UNSURE = stays.c.role == Role.UNSURE
_LEFT_IN_INBOX = and_(stays.c.role == Role.INBOX, stays.c.mover != Mover.FILTER)
_WAS_FILED = _about_it(deliveries).where(deliveries.c.folder.not_in(["", "INBOX"]))

IS_WAITING = and_(_IS_UNANSWERED, or_(_IS_UNWATCHED, _LIES_THERE.where(or_(_IN_UNSURE, _LEFT_IN_INBOX))))
"""For a decision: it has no lesson, and has not been deleted or put away."""

IS_IN_UNSURE = and_(_IS_UNANSWERED, or_(_LIES_THERE.where(_IN_UNSURE), and_(_IS_UNWATCHED, _WAS_FILED)))
"""It waits in the unsure folder, for all that is known."""


def of_messages(connection: Connection, user: str, identities: Iterable[bytes]) -> list[Record]:
    of_user = _RECORDS.where(reviews.c.user + "" == user)  # by identity, and not through all that the user has
    found = (connection.execute(of_user.where(reviews.c.identity.in_(batch))) for batch in batches(identities))
    return [_record(row) for rows in found for row in rows]


def save(connection: Connection, host: str, records: Iterable[Record]) -> None:
    latest = {record[:2]: record for record in records}
    upsert(connection, reviews, [{"host": host, **latest[key]._asdict()} for key in sorted(latest)])


def find(connection: Connection, user: str, identity: bytes, since: float) -> Record | None:
    query = _RECORDS.where(reviews.c.user == user, reviews.c.identity == identity, reviews.c.seen_at >= since)
    return next(map(_record, connection.execute(query).all()), None)


def census(connection: Connection, scope: Scope) -> Census:
    query = select(reviews.c.verdict, func.count(), func.count(case((_IS_WAITING, 1)))).group_by(reviews.c.verdict)
    rows = connection.execute(_within(query, scope)).all()
    return Census(Counter({Verdict(verdict): total for verdict, total, _ in rows}), sum(row[2] for row in rows))


def newest(connection: Connection, scope: Scope, *, waiting: bool, skipped: int, most: int) -> list[Record]:
    """Either those that wait for a decision, or all the others."""
    keys = select(reviews.c.user, reviews.c.identity).where(_IS_WAITING if waiting else ~_IS_WAITING)
    page = _within(keys, scope).order_by(reviews.c.seen_at.desc()).offset(skipped).limit(most).subquery()
    query = _RECORDS.join(page, and_(reviews.c.user == page.c.user, reviews.c.identity == page.c.identity))
    return [_record(row) for row in connection.execute(query.order_by(reviews.c.seen_at.desc()))]


def histogram(connection: Connection, scope: Scope, bins: int) -> list[int]:
    """How many scores fall in each equal step from 0 to 1. An untrained model's mean nothing, and are left out."""
    steps = case(*[(reviews.c.score < (step + 1) / bins, step) for step in range(bins - 1)], else_=bins - 1)
    scores = _within(select(steps.label("step")).where(reviews.c.reason != Reason.UNTRAINED), scope).subquery()
    counts = [0] * bins
    for step, count in connection.execute(select(scores.c.step, func.count()).group_by(scores.c.step)):
        counts[step] = count
    return counts


def _within(query: Query, scope: Scope) -> Query:
    query = query.where(reviews.c.seen_at >= scope.since)
    if scope.user != SHARED:
        query = query.where(reviews.c.user == scope.user)
    if scope.verdict:
        query = query.where(reviews.c.verdict == scope.verdict)
    words = search_words(scope.search)
    return query.where(*[reviews.c.searched.contains(word, autoescape=True) for word in words])


def _record(row: Sequence[Any]) -> Record:
    user, identity, seen_at, verdict, reason, *rest = row
    return Record(user, identity, seen_at, Verdict(verdict), Reason(reason), *rest)
