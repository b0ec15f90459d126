"""A slip of the hand can move thousands of messages. Such a batch teaches nothing, and neither does moving it back."""

from collections.abc import Callable, Mapping

from sqlalchemy import Connection

from nbfilterd.common import log
from nbfilterd.common.domain import Label, Origin, Role
from nbfilterd.config.scoring import Scoring
from nbfilterd.engine.core import Engine
from nbfilterd.engine.judging.pipeline import judge_tokens
from nbfilterd.engine.learning.prepared import Prepared
from nbfilterd.engine.placements.rule import Handle
from nbfilterd.store import clock, history, lessons, placements
from nbfilterd.store.lessons import Lesson
from nbfilterd.store.placements import Key, Placement, Placer

MASS_MOVE, WINDOW_SECONDS = 100, 600
"""So many messages within this time, each moved against what the model says of it."""

PAUSE_SECONDS = 30
"""A watcher sees a large move in parts. It is over once none has come for this long."""

SAMPLE = 20

_ROLES = {Label.SPAM: Role.SPAM, Label.HAM: Role.ORDINARY}


def is_mass_move(
    engine: Engine, user: str, label: Label, moved: int, sample: Callable[[], Mapping[Handle, Prepared]]
) -> bool:
    """Whether these messages, with those that the user has just moved the same way, are too many to be meant."""
    with engine.store.reading() as connection:
        if placements.has_held(connection, user, _ROLES[label], clock.ago(connection, PAUSE_SECONDS)):
            return True
        earlier = sum(lesson.is_contrary for lesson in _just_moved(connection, user, label))
    if earlier + moved < MASS_MOVE:
        return False
    view, settings = engine.models.current(user), Scoring(min_lessons=engine.config.scoring.min_lessons)
    judged = [judge_tokens(message.tokens_for(view.edition), view.layers, settings) for message in sample().values()]
    against = sum(each.is_judged and each.rank * label.sign < 0 for each in judged)
    return 2 * against > len(judged)


def hold(engine: Engine, user: str, label: Label, moved: Mapping[Key, Placement]) -> None:
    """Record the moves as held, and take back what the start of the same move has taught."""
    with engine.teaching(user) as session:
        connection = session.connection
        taught = _just_moved(connection, user, label)
        earlier = history.labels_before(connection, taught, min((it.learned_at for it in taught), default=0))
        for lesson in taught:
            session.take_back(lesson.identity, earlier.get(lesson.key))
        found = placements.find(connection, user, (lesson.identity for lesson in taught))
        held = {key: placement for key, placement in found.items() if placement.role is _ROLES[label]} | dict(moved)
        placements.save(connection, user, {key: each._replace(placer=Placer.HELD) for key, each in held.items()})
    log.warning("move-held", user=user, label=label, messages=len(held), effect="not learned, as it looks like a slip")


def _just_moved(connection: Connection, user: str, label: Label) -> list[Lesson]:
    """The lessons from the user's first contrary move this way in the last minutes."""
    recent = lessons.newest(connection, user, clock.ago(connection, WINDOW_SECONDS), most=10 * MASS_MOVE)
    origins = (Origin.CORRECTION, Origin.INFERRED) if label is Label.SPAM else (Origin.CORRECTION,)
    moved = [lesson for lesson in recent if lesson.label is label and lesson.origin in origins]
    first = min((lesson.learned_at for lesson in moved if lesson.is_contrary), default=None)
    return [] if first is None else [lesson for lesson in moved if lesson.learned_at >= first]
