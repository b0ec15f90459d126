"""Take lessons back in bulk, or erase a user. The models are then as if those lessons had never been learned."""

import time
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection

from nbfilterd.common.domain import SHARED, NbfilterdError
from nbfilterd.common.parallel import Mapper, in_this_process
from nbfilterd.engine.core import Engine
from nbfilterd.engine.upkeep.rebuild import refit, refresh_snapshots
from nbfilterd.engine.upkeep.removal import refit_after, take_out
from nbfilterd.store import clock, history, lessons, tables
from nbfilterd.store.lessons import Lesson

_CLOCK_SLACK_SECONDS = 600


class Undone(NamedTuple):
    lesson: Lesson
    restored: Lesson | None  # the label that it had replaced


def plan_undo(connection: Connection, user: str, since: float, only: Collection[bytes] | None = None) -> list[Undone]:
    """The user's lessons from this moment on; for the shared model, everybody's that are in it."""
    if only is None:
        later = lessons.newest(connection, user, since)
    else:
        found = (
            lessons.find_shared(connection, only) if user == SHARED else lessons.find(connection, user, only).values()
        )
        later = [lesson for lesson in found if lesson.learned_at >= since]
    earlier = history.labels_before(connection, later, since)
    return [Undone(lesson, earlier.get(lesson.key)) for lesson in later]


def preview_undo(engine: Engine, user: str, since: float) -> list[Undone]:
    with engine.store.reading() as connection:
        return plan_undo(connection, user, since)


def undo(
    engine: Engine, user: str, since: float, only: Collection[bytes] | None = None, mapper: Mapper = in_this_process
) -> list[Undone]:
    """`only` narrows it to some messages. Folders do not teach an undone lesson again; a correction does."""
    if not engine.store.exists():
        return []
    with engine.store.writing() as connection:  # which first notes the time
        is_behind = time.time() < clock.now(connection) - _CLOCK_SLACK_SECONDS
    if is_behind and only is None and since <= time.time():
        raise NbfilterdError(
            "this machine's clock is behind the store's, so more would be undone than you mean; "
            "set the clock, or give --since a time as `nbfilterd history` shows it"
        )
    with engine.store.reading() as connection:
        planned = plan_undo(connection, user, since, only)
    earlier = {restored.key: restored for _, restored in planned if restored}
    taken = take_out(engine, [lesson for lesson, _ in planned], earlier)
    refit_after(engine, [*taken, *earlier.values()], mapper)
    return [Undone(lesson, earlier.get(lesson.key)) for lesson in taken]


def erase_user(engine: Engine, user: str, mapper: Mapper = in_this_process) -> int:
    """Remove every row about the user, and what they taught the shared model. Returns how many lessons they had."""
    engine.store.require()
    taken: list[Lesson] = []
    while True:
        with engine.store.changing(SHARED, user) as connection:
            theirs = lessons.newest(connection, user)
            if not (shared := [lesson for lesson in theirs if lesson.in_shared]):
                tables.erase_user(connection, user)
                break
        taken += take_out(engine, shared, {})
    if taken:  # however few: the log and the others' coefficients still bear their traces
        refit(engine, [SHARED], mapper)
    refresh_snapshots(engine, {user: 0})
    return len(taken) + len(theirs)
