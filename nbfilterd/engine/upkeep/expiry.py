"""Keep the store bounded: old lessons expire by age and by number, and old bookkeeping with them."""

import time
from collections.abc import Callable, Sequence

from nbfilterd.common.domain import DAY, SHARED, Label, Origin
from nbfilterd.common.parallel import Mapper, in_this_process
from nbfilterd.config.site import Storage
from nbfilterd.engine.core import Engine
from nbfilterd.engine.judging.waves import WAVE_SECONDS
from nbfilterd.engine.upkeep.rebuild import upgrade
from nbfilterd.engine.upkeep.records import Trimmer
from nbfilterd.engine.upkeep.removal import refit_after, take_out
from nbfilterd.engine.upkeep.sharing import unshare
from nbfilterd.store import clock, lessons, tables, waves
from nbfilterd.store.lessons import Lesson

KEPT_OF_EACH_CLASS = 500

# Expiry refits the whole model, so a routine run waits until that is worth it.
_GRACE_DAYS = 30
_GRACE_SHARE = 0.05


def expired(
    newest_first: Sequence[Lesson], most: int, settings: Storage, ago: Callable[[float], float]
) -> list[Lesson]:
    """`ago` gives the moment that was so many days ago."""
    oldest, oldest_correction = ago(settings.lesson_days), ago(settings.correction_days)
    by_label = [[lesson for lesson in newest_first if lesson.label is label] for label in Label]

    def is_too_old(lesson: Lesson) -> bool:
        return lesson.learned_at < (oldest_correction if lesson.origin is Origin.CORRECTION else oldest)

    too_old = {lesson for group in by_label for lesson in group[KEPT_OF_EACH_CLASS:] if is_too_old(lesson)}
    # Under a small limit each class still keeps a part, so that the model never has only one.
    kept = min(KEPT_OF_EACH_CLASS, most // 4)
    spare = [lesson for group in by_label for lesson in group[kept:] if lesson not in too_old]
    spare.sort(key=lambda lesson: (lesson.origin is Origin.CORRECTION, lesson.learned_at))
    return [*too_old, *spare[: max(0, len(newest_first) - len(too_old) - most)]]


def expire(
    engine: Engine, routine: bool = False, mapper: Mapper = in_this_process, now: float | None = None
) -> dict[str, int]:
    """Returns how many lessons each model lost."""
    settings = engine.config.store
    engine.store.require()
    upgrade(engine, mapper)  # an older release's backup may have been copied into place
    unshare(engine)
    if not routine:  # a daemon has a trimmer of its own, but `sort` writes these records without one
        Trimmer(engine).finish()
    with engine.store.writing() as connection:
        noted = clock.load(connection) if now is None else clock.Clock(now)

        def ago(days: float) -> float:
            return noted.ago(days * DAY, now or time.time())

        tables.prune(connection, ago(settings.placement_days), settings.max_placements)
        waves.prune(connection, ago(WAVE_SECONDS / DAY))
    with engine.store.reading() as connection:
        sizes = lessons.sizes(connection)
    lost, taken = {}, []
    for user, size in sizes.items():
        most = settings.max_shared_lessons if user == SHARED else settings.max_user_lessons
        if size <= min(KEPT_OF_EACH_CLASS, most):
            continue
        with engine.store.reading() as connection:
            found = lessons.newest(connection, user)
        with_grace = int(most * (1 + _GRACE_SHARE))
        if routine and not expired(found, with_grace, settings, lambda days: ago(days + _GRACE_DAYS)):
            continue
        if gone := take_out(engine, expired(found, most, settings, ago), {}):
            lost[user] = len(gone)
            taken += gone
    refit_after(engine, taken, mapper)
    return lost
