"""Take lessons back in bulk. The survivors are then learned again, so the model is as if the others never were."""

import time
from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection

from nbfilterd.common.domain import SHARED, NbfilterdError
from nbfilterd.common.parallel import Mapper, in_this_process
from nbfilterd.engine.core import Engine
from nbfilterd.engine.models.refit import refit
from nbfilterd.engine.upkeep.rebuild import refresh_snapshots
from nbfilterd.store import clock, history, lessons, tables
from nbfilterd.store.lessons import Lesson

_CLOCK_SLACK_SECONDS = 600


class Undone(NamedTuple):
    lesson: Lesson
    restored: Lesson | None  # the label that it had replaced


def plan_undo(connection: Connection, user: str, since: float, only: Collection[bytes] | None = None) -> list[Undone]:
    """The user's lessons from this moment on; for the shared model, everybody's that are in it."""
    later = [lesson for lesson in lessons.newest(connection, user, since) if only is None or lesson.identity in only]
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
    engine.models.open()
    with engine.store.changing() as connection:
        planned = plan_undo(connection, user, since, only)
        if only is None and since <= time.time() < clock.now(connection) - _CLOCK_SLACK_SECONDS:
            raise NbfilterdError(
                "this machine's clock is behind the store's, so more would be undone than you mean; "
                "set the clock, or give --since a time as `nbfilterd history` shows it"
            )
        restored = [undone.restored for undone in planned if undone.restored]
        models = sorted({model for lesson in (*restored, *(it.lesson for it in planned)) for model in lesson.models})
        history.withdraw(connection, [undone.lesson for undone in planned])
        history.rewind(connection, restored)
        lessons.revise(connection, restored)
        lessons.remove(connection, [undone.lesson for undone in planned if not undone.restored])
        refit_models(engine, connection, models, mapper)
    refresh_snapshots(engine, models)
    return planned


def erase_user(engine: Engine, user: str, mapper: Mapper = in_this_process) -> int:
    """Remove every row about the user, and what they taught the shared model. Returns how many lessons they had."""
    engine.store.require()
    engine.models.open()
    with engine.store.changing(SHARED, user) as connection:
        erased = lessons.census(connection, user).total()
        models = [SHARED] if lessons.shared_by(connection, user).total() else []
        tables.erase_user(connection, user)
        refit_models(engine, connection, models, mapper)
    refresh_snapshots(engine, [*models, user])
    return erased


def refit_models(engine: Engine, connection: Connection, users: list[str], mapper: Mapper) -> None:
    """The shared model, if it is among them, must come first."""
    view = engine.models.catch_up(connection, SHARED)
    shared = view.shared.model
    for user in users:
        model = refit(connection, user, view.edition, shared, mapper)
        shared = model if user == SHARED else shared
