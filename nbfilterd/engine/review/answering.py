"""Answer messages, undo answers, and reverse an undo.

Each takes one user's messages, and writes their lessons and the moves that should follow in one transaction. With
`may_move` false, as where no daemon can reach the mailbox, only the lessons change.
"""

from collections.abc import Sequence

from nbfilterd.common.domain import Label, Origin, Reason, Role
from nbfilterd.engine.core import Engine
from nbfilterd.engine.deliveries import Mover, moves
from nbfilterd.engine.learning.prepared import Prepared
from nbfilterd.engine.review.items import ReviewItem
from nbfilterd.store import answers, clock, history
from nbfilterd.store.answers import UndoneLesson

_ROLES = {Label.SPAM: Role.SPAM, Label.HAM: Role.ORDINARY}


def teach(engine: Engine, user: str, items: Sequence[ReviewItem], label: Label, may_move: bool) -> None:
    """The same lessons as the whole messages would give, since lessons are made from the excerpt alone."""
    identities, messages = [item.identity for item in items], _prepared(engine, user, items)
    with engine.teaching(user) as session:
        session.recall(identities)
        for item, message in zip(items, messages, strict=True):
            is_judged = item.record is not None and item.record.reason is not Reason.UNTRAINED
            session.learn(message, label, Origin.CORRECTION, item.record.verdict if item.record and is_judged else None)
        answers.drop_undone(session.connection, user, identities)
        if may_move:
            moves.ask(session.connection, user, identities, _ROLES[label], Mover.PAGE)


def undo(engine: Engine, user: str, items: Sequence[ReviewItem], may_move: bool) -> int:
    """Each gets back the label that it had before, if any. Mail that an answer moved goes back to where it lay."""
    with engine.teaching(user) as session:
        connection, now, gone = session.connection, clock.now(session.connection), list[UndoneLesson]()
        session.recall(item.identity for item in items)
        for item in items:
            if (lesson := session.lesson(item.identity)) is None:
                continue
            history.withdraw(connection, [lesson])
            session.take_back(
                item.identity, history.labels_before(connection, [lesson], lesson.learned_at).get(lesson.key)
            )
            moment = now + len(gone) * 1e-6  # pages begin at moments, so no two may share one
            gone.append(UndoneLesson(user, item.identity, moment, lesson.label, lesson.origin, item.packed_excerpt))
            if may_move and lesson.origin is Origin.CORRECTION:
                moves.ask(connection, user, [item.identity], _ROLES[lesson.label], Mover.PAGE, lesson.learned_at)
        answers.save_undone(connection, gone)
    return len(gone)


def redo(engine: Engine, user: str, items: Sequence[ReviewItem], may_move: bool) -> int:
    """Mail that the undo moved is moved again."""
    pairs = [(item, item.undone) for item in items if item.undone]
    identities, messages = [item.identity for item, _ in pairs], _prepared(engine, user, [item for item, _ in pairs])
    with engine.teaching(user) as session:
        answers.readmit(session.connection, user, identities)
        for (item, undone), message in zip(pairs, messages, strict=True):
            session.learn(message, undone.label, undone.origin)
            lasts = [journey.trail[-1] for journey in item.journeys if journey.trail]
            was_moved = item.request or any(
                last.mover is Mover.PAGE and last.seen_at > undone.seen_at for last in lasts
            )
            if may_move and was_moved:
                moves.ask(session.connection, user, [item.identity], _ROLES[undone.label], Mover.PAGE)
        answers.drop_undone(session.connection, user, identities)
    return len(pairs)


def _prepared(engine: Engine, user: str, items: Sequence[ReviewItem]) -> list[Prepared]:
    tokenizer = engine.models.current(user).tokenizer
    return [Prepared.of_stored(it.identity, it.packed_excerpt, tokenizer) for it in items]
