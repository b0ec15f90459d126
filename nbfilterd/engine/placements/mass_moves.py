"""A slip of the hand can move thousands of messages. Such a batch teaches nothing, and neither does moving it back.

It may be seen whole, in parts, or one message at a time. The first parts have been learned by then, and have bent the
models, so a move is judged by what the models said before it.
"""

from collections.abc import Callable, Iterable, Mapping
from itertools import dropwhile, takewhile

from sqlalchemy import Connection

from nbfilterd.common import log
from nbfilterd.common.domain import SHARED, Label, Origin, Role
from nbfilterd.engine.core import Engine
from nbfilterd.engine.learning.prepared import Prepared
from nbfilterd.engine.learning.routing import opinion
from nbfilterd.engine.learning.standing import is_contrary
from nbfilterd.engine.learning.writer import ModelWriter
from nbfilterd.engine.models.cache import UserModels
from nbfilterd.engine.placements.rule import KEPT
from nbfilterd.model.model import Layers
from nbfilterd.store import clock, history, lessons, placements
from nbfilterd.store.lessons import Lesson, LessonKey
from nbfilterd.store.placements import Key, Placement, Placer
from nbfilterd.tokens.tokens import Tokens

MASS_MOVE, WINDOW_SECONDS = 100, 600
"""So many messages within this time, most of them moved against what the model said of them."""

PAUSE_SECONDS = 30
"""A large move is over once no part of it has come for this long."""

SAMPLE = 20
"""So many of a part are judged, and a move that goes on is weighed again after so many."""

ROLES = {Label.SPAM: Role.SPAM, Label.HAM: Role.ORDINARY}

ANY_DELIVERY = b""
"""In the key of a message that no watcher has seen. Its placement means nothing to a watcher."""


def hold_if_mass_move(
    engine: Engine, user: str, label: Label, moved: Mapping[Key, Placement], sample: Callable[[], Iterable[Prepared]]
) -> bool:
    """Whether these moves, with those that the user has just made the same way, are too many to be meant.

    If so they are recorded as held, and what the start of the same move has taught is taken back.
    """
    with engine.store.reading() as connection:
        goes_on = placements.has_held(connection, user, ROLES[label], clock.ago(connection, PAUSE_SECONDS))
        earlier = 0 if goes_on else len(_just_moved(connection, user, label))
    if goes_on:
        with engine.store.writing() as connection:
            _save_as_held(connection, user, moved)
        return True
    if (total := earlier + len(moved)) < MASS_MOVE or total // SAMPLE == earlier // SAMPLE:
        return False
    if (taught := _start_of_slip(engine, user, label, len(moved), list(sample()))) is None:
        return False
    with engine.teaching(user) as session:
        connection, identities = session.connection, [lesson.identity for lesson in taught]
        before = _labels_before(connection, taught)
        for lesson in taught:
            session.take_back(lesson.identity, before.get(lesson.key))
        held = {key: it for key, it in placements.find(connection, user, identities).items() if it.role is ROLES[label]}
        unseen = set(identities) - {key.identity for key in held}
        held |= {Key(identity, ANY_DELIVERY): Placement(ROLES[label]) for identity in unseen} | dict(moved)
        _save_as_held(connection, user, held)
    log.warning("move-held", user=user, label=label, messages=len(held), effect="not learned, nor is the rest of it")
    return True


def _start_of_slip(engine: Engine, user: str, label: Label, moved: int, sample: list[Prepared]) -> list[Lesson] | None:
    """The lessons that it has taught so far. None unless most of the latest moves were against the models."""
    engine.models.current(user)
    with engine.store.reading() as connection:
        models, taught = engine.models.catch_up(connection, user), _just_moved(connection, user, label)[-MASS_MOVE:]
        tokens = {it: models.tokenizer.tokens_of(packed) for it, packed in lessons.with_excerpts(connection, taught)}
        layers = _without(connection, user, models, tokens)
    contrary = {lesson for lesson in taught if is_contrary(opinion(tokens[lesson], layers, engine.config), label)}
    now = [opinion(message.fitted(models.tokenizer).tokens, layers, engine.config) for message in sample]
    against = moved * sum(each.is_judged and each.rank * label.sign < 0 for each in now) / max(len(now), 1)
    against += len(contrary.intersection(taught[::-1][: max(MASS_MOVE - moved, 0)]))
    if 2 * against <= max(moved, MASS_MOVE):
        return None
    return list(dropwhile(lambda lesson: lesson not in contrary, taught))


def _without(connection: Connection, user: str, models: UserModels, taught: Mapping[Lesson, Tokens]) -> Layers:
    """The user's models with these lessons taken back, in memory only."""
    writers = {name: ModelWriter(connection, name, models) for name in (SHARED, user)}
    before = _labels_before(connection, list(taught))
    for lesson, tokens in taught.items():
        for name in lesson.models:
            writers[name].remove(lesson)
        if earlier := before.get(lesson.key):
            for name in earlier.models:
                writers[name].add(earlier, tokens)
    return Layers(writers[SHARED].model(), writers[user].model() if models.layers.own else None)


def _just_moved(connection: Connection, user: str, label: Label) -> list[Lesson]:
    """The lessons of the user's moves this way in the last minutes, oldest first."""
    recent = lessons.newest(connection, user, clock.ago(connection, WINDOW_SECONDS), most=10 * MASS_MOVE)
    # Old mail that comes to Spam is no correction. Neither is day one's spam, but that is learned mixed with ham.
    unmixed = set(takewhile(lambda lesson: (lesson.label, lesson.origin) != KEPT, recent))
    return [
        lesson
        for lesson in reversed(recent)
        if lesson.label is label
        and (lesson.origin is Origin.CORRECTION or (lesson.origin is Origin.INFERRED and lesson in unmixed))
    ]


def _labels_before(connection: Connection, taught: list[Lesson]) -> dict[LessonKey, Lesson]:
    return history.labels_before(connection, taught, min((lesson.learned_at for lesson in taught), default=0))


def _save_as_held(connection: Connection, user: str, moved: Mapping[Key, Placement]) -> None:
    placements.save(connection, user, {key: each._replace(placer=Placer.HELD) for key, each in moved.items()})
