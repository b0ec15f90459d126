"""Verdicts, counted by user and by day (UTC), and read together with the mistakes among them."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Column, Connection, func, select

from nbfilterd.common.domain import DAY, SHARED
from nbfilterd.store import answers
from nbfilterd.store.queries import insert_into
from nbfilterd.store.schema import activity


def today() -> int:
    return int(time.time() // DAY)


def add(connection: Connection, counts: Mapping[tuple[str, str], int]) -> None:
    """Add to today's count of each (user, kind)."""
    if not counts:
        return
    statement = insert_into(connection, activity)
    summed = {"messages": activity.c.messages + statement.excluded.messages}
    day = today()
    rows = [{"user": user, "day": day, "kind": kind, "messages": n} for (user, kind), n in sorted(counts.items())]
    connection.execute(statement.on_conflict_do_update(index_elements=activity.primary_key, set_=summed), rows)


def by_day(connection: Connection, user: str, days: int) -> dict[int, Counter[str]]:
    """Verdicts and kinds of mistake, on the last days that saw any. For the shared model, of the whole site."""
    found: dict[int, Counter[str]] = _summed(connection, activity.c.day, user, days)
    for (_, day, kind), count in answers.mistakes(connection, user, today() - days + 1).items():
        found[day][kind] += count
    return dict(found)


def by_user(connection: Connection, days: int) -> dict[str, Counter[str]]:
    found: dict[str, Counter[str]] = _summed(connection, activity.c.user, SHARED, days)
    for (user, _, kind), count in answers.mistakes(connection, SHARED, today() - days + 1).items():
        found[user][kind] += count
    return dict(found)


def _summed(connection: Connection, by: Column[Any], user: str, days: int) -> defaultdict[Any, Counter[str]]:
    group = (by, activity.c.kind)
    query = select(*group, func.sum(activity.c.messages)).where(activity.c.day > today() - days).group_by(*group)
    found: defaultdict[Any, Counter[str]] = defaultdict(Counter)
    for key, kind, messages in connection.execute(query if user == SHARED else query.where(activity.c.user == user)):
        found[key][kind] = int(messages)
    return found
