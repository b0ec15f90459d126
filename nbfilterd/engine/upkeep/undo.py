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
    user: str
    lesson: Lesson
    restored: Lesson | None  # the label that it had replaced


def plan_undo(connection: Connection, user: str, since: float, only: Collection[bytes] | None = None) -> list[Undone]:
    """The user's lessons from this moment on, with any that they taught the shared model."""
    planned = []
    for model in sorted({SHARED, user}):
        earlier = history.labels_before(connection, model, since)
        planned += [
            Undone(model, lesson, earlier.get(lesson.identity))
            for lesson in lessons.newest(connection, model, since)
            if user in (model, lesson.teacher) and (only is None or lesson.identity in only)
        ]
    return planned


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
    with engine.store.changing(SHARED, user) as connection:
        planned = plan_undo(connection, user, since, only)
        if only is None and since <= time.time() < clock.now(connection) - _CLOCK_SLACK_SECONDS:
            raise NbfilterdError(
                "this machine's clock is behind the store's, so more would be undone than you mean; "
                "set the clock, or give --since a time as `nbfilterd history` shows it"
            )
        models = sorted({undone.user for undone in planned})
        for model in models:
            mine = [undone for undone in planned if undone.user == model]
            restored = [undone.restored for undone in mine if undone.restored]
            history.withdraw(connection, model, [undone.lesson for undone in mine])
            history.rewind(connection, model, restored)
            lessons.revise(connection, model, restored)
            lessons.remove(connection, model, [undone.lesson.identity for undone in mine if not undone.restored])
        refit_models(engine, connection, models, mapper)
    refresh_snapshots(engine, models)
    return planned


def erase_user(engine: Engine, user: str, mapper: Mapper = in_this_process) -> int:
    """Remove every row about the user, and what they taught the shared model. Returns how many lessons they had."""
    engine.store.require()
    engine.models.open()
    with engine.store.changing(SHARED, user) as connection:
        erased = lessons.census(connection, user).total()
        taught = [lesson.identity for lesson in lessons.newest(connection, SHARED) if lesson.teacher == user]
        models = [SHARED] if taught else []
        lessons.remove(connection, SHARED, taught)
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
