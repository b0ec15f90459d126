"""Verdicts and corrections, counted by user and by day (UTC). A kind is a verdict, or a `correction_kind`."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping

from sqlalchemy import Connection, func, select

from nbfilterd.common.domain import DAY, SHARED, Label, Verdict
from nbfilterd.store.queries import insert_into
from nbfilterd.store.schema import activity


def today() -> int:
    return int(time.time() // DAY)


def correction_kind(label: Label, overruled: Verdict) -> str:
    return f"{label}_judged_{overruled}"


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
    """The last days that saw anything. For the shared model, of the whole site."""
    group = (activity.c.day, activity.c.kind)
    query = select(*group, func.sum(activity.c.messages)).where(activity.c.day > today() - days).group_by(*group)
    found: dict[int, Counter[str]] = defaultdict(Counter)
    for day, kind, messages in connection.execute(query if user == SHARED else query.where(activity.c.user == user)):
        found[day][kind] = int(messages)
    return dict(found)
