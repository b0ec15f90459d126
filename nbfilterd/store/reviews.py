"""Review records: each recent verdict, with enough of its message to show it and to learn it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, and_, case, exists, func, or_, select

from nbfilterd.common.domain import SHARED, Reason, Role, Verdict
from nbfilterd.common.searching import search_words
from nbfilterd.store.queries import rows_of_keys, upsert
from nbfilterd.store.schema import deliveries, lessons, reviews, stays
from nbfilterd.store.stays import Mover

SECRET = "sign-in secret"
"""The name of the setting that holds it."""

MAX_WAITING_COUNTED = 1000
MAX_IN_HISTOGRAM = 10_000  # the newest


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
    search: str = ""
    verdict: Verdict | None = None
    is_waiting: bool = False  # only those
    before: float | None = None


def _about_it(table: Any) -> Any:
    return exists().where(table.c.identity == reviews.c.identity, table.c.user == reviews.c.user)


_RECORDS = select(*[reviews.c[name] for name in Record._fields])
_IS_UNANSWERED = and_(reviews.c.verdict == Verdict.UNSURE, ~_about_it(lessons))
_IS_UNWATCHED = ~_about_it(stays)
_LIES_THERE = _about_it(stays).where(stays.c.left_at + 0 == None)  # noqa: E711 - the sum keeps SQLite off the wrong index
_IN_UNSURE = stays.c.role == Role.UNSURE
_LEFT_IN_INBOX = and_(stays.c.role == Role.INBOX, stays.c.mover != Mover.FILTER)
_WAS_FILED = _about_it(deliveries).where(deliveries.c.folder.not_in(["", "INBOX"]))

_STILL_WAITS = and_(~_about_it(lessons), or_(_LIES_THERE.where(or_(_IN_UNSURE, _LEFT_IN_INBOX)), _IS_UNWATCHED))

IS_WAITING = and_(reviews.c.verdict == Verdict.UNSURE, _STILL_WAITS)
"""For a decision: it has no lesson, and has not been deleted or put away."""

IS_IN_UNSURE = and_(_IS_UNANSWERED, or_(_LIES_THERE.where(_IN_UNSURE), and_(_IS_UNWATCHED, _WAS_FILED)))
"""It waits in the unsure folder, for all that is known."""


def save(connection: Connection, host: str, records: Iterable[Record]) -> None:
    latest = {record[:2]: record for record in records}
    upsert(connection, reviews, [{"host": host, **latest[key]._asdict()} for key in sorted(latest)])


def of_messages(connection: Connection, user: str, identities: Iterable[bytes]) -> list[Record]:
    return list(of_keys(connection, ((user, identity) for identity in identities)).values())


def of_keys(connection: Connection, keys: Iterable[tuple[str, bytes]]) -> dict[tuple[str, bytes], Record]:
    return {key: _record(row) for key, row in rows_of_keys(connection, _RECORDS, reviews, keys)}


def census(connection: Connection, scope: Scope) -> Counter[Verdict]:
    if scope.user == SHARED and not scope.search:  # each is one range of an index
        counts = [_within(select(func.count()), Scope(SHARED, verdict=each)).scalar_subquery() for each in Verdict]
        query = select(*counts)
    else:
        query = _within(select(*[func.count(case((reviews.c.verdict == each, 1))) for each in Verdict]), scope)
    return Counter(dict(zip(Verdict, connection.execute(query).one(), strict=True)))


def count_waiting(connection: Connection, scope: Scope) -> int:
    """Up to MAX_WAITING_COUNTED."""
    some = _within(select(reviews.c.seen_at), scope._replace(is_waiting=True)).limit(MAX_WAITING_COUNTED).subquery()
    return connection.execute(select(func.count()).select_from(some)).scalar_one()


def waiting_among(connection: Connection, keys: Iterable[tuple[str, bytes]]) -> set[tuple[str, bytes]]:
    query = select(reviews.c.score).where(reviews.c.verdict + "" == Verdict.UNSURE, _STILL_WAITS)
    return {key for key, _ in rows_of_keys(connection, query, reviews, keys)}


def newest(connection: Connection, scope: Scope, most: int) -> list[tuple[float, tuple[str, bytes]]]:
    """The time, user and identity of each."""
    query = _within(select(reviews.c.seen_at, reviews.c.user, reviews.c.identity), scope)
    rows = connection.execute(query.order_by(reviews.c.seen_at.desc()).limit(most))
    return [(moment, (user, identity)) for moment, user, identity in rows]


def histogram(connection: Connection, user: str, bins: int) -> list[Counter[Verdict]]:
    """The verdicts in each equal step of the score from 0 to 1. An untrained model's scores mean nothing."""
    steps = case(*[(reviews.c.score < (step + 1) / bins, step) for step in range(bins - 1)], else_=bins - 1)
    judged = select(steps.label("step"), reviews.c.verdict).where(reviews.c.reason != Reason.UNTRAINED)
    scores = _within(judged, Scope(user)).order_by(reviews.c.seen_at.desc()).limit(MAX_IN_HISTOGRAM).subquery()
    counts = [Counter[Verdict]() for _ in range(bins)]
    for step, verdict, count in connection.execute(
        select(scores.c.step, scores.c.verdict, func.count()).group_by(*scores.c)
    ):
        counts[step][Verdict(verdict)] = count
    return counts


def _within[Query: "Select[*tuple[Any, ...]]"](query: Query, scope: Scope) -> Query:
    if scope.user != SHARED:
        query = query.where(reviews.c.user == scope.user)
    if scope.verdict:
        query = query.where(reviews.c.verdict == scope.verdict)
    if scope.before is not None:
        query = query.where(reviews.c.seen_at < scope.before)
    query = query.where(*[reviews.c.searched.contains(word, autoescape=True) for word in search_words(scope.search)])
    return query.where(IS_WAITING) if scope.is_waiting else query


def _record(row: Sequence[Any]) -> Record:
    user, identity, seen_at, verdict, reason, *rest = row
    return Record(user, identity, seen_at, Verdict(verdict), Reason(reason), *rest)
