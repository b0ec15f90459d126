"""Take many lessons out of the models, a batch at a time, so that nobody waits long for the lock.

Each batch is subtracted exactly and is safe by itself, so work that is cut short can simply be asked for again.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from nbfilterd.common.batches import batches
from nbfilterd.common.parallel import Mapper
from nbfilterd.engine.core import Engine
from nbfilterd.engine.upkeep.rebuild import refit
from nbfilterd.store import history
from nbfilterd.store.lessons import Lesson, LessonKey

_LESSONS_PER_TRANSACTION = 500
_PAUSE_SHARE = 0.3  # of the time that the lock was held: SQLite's other writers only poll for it

_REFIT_RATIO = 1000
"""A model that loses one lesson in this many, or more, is fitted anew. In a larger one the others hardly felt it."""


def take_out(engine: Engine, gone: Iterable[Lesson], earlier: Mapping[LessonKey, Lesson]) -> list[Lesson]:
    """Folders will not teach them again. `earlier` has the labels to put back in the place of some.

    Returns those that were taken out: one that has been taught anew meanwhile stays.
    """
    by_teacher, taken, pause = defaultdict(list), [], 0.0
    for lesson in gone:
        by_teacher[lesson.user].append(lesson)
    for teacher, theirs in by_teacher.items():
        for batch in batches(theirs, _LESSONS_PER_TRANSACTION):
            time.sleep(pause)
            began = time.monotonic()
            with engine.teaching(teacher, is_bulk=True) as session:
                session.recall(lesson.identity for lesson in batch)
                found = [
                    now for it in batch if (now := session.lesson(it.identity)) and now.learned_at == it.learned_at
                ]
                history.withdraw(session.connection, found)
                for lesson in found:
                    session.take_back(lesson.identity, earlier.get(lesson.key))
            taken += found
            pause = (time.monotonic() - began) * _PAUSE_SHARE
    return taken


def refit_after(engine: Engine, changed: Iterable[Lesson], mapper: Mapper) -> None:
    """Fit the SVM anew in the models that these lessons were a real part of, as if they had never been learned."""
    losses, names = Counter(model for lesson in changed for model in lesson.models), []
    for name, lost in losses.items():
        model = engine.models.current(name).top.model
        if lost * _REFIT_RATIO >= model.spam + model.ham:
            names.append(name)
    if names:
        refit(engine, names, mapper)
