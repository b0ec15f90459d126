"""What `undo` and expiry need beside the lessons: labels that were replaced, and lessons that were withdrawn."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, delete, select, update

from nbfilterd.common.batches import batches
from nbfilterd.common.domain import Label, Origin
from nbfilterd.store import clock
from nbfilterd.store.lessons import Lesson, LessonKey
from nbfilterd.store.queries import upsert
from nbfilterd.store.schema import replaced, withdrawn


def note_replaced(connection: Connection, earlier: Sequence[Lesson]) -> None:
    upsert(
        connection, replaced, [{column.name: getattr(each, column.name) for column in replaced.c} for each in earlier]
    )


def labels_before(connection: Connection, later: Sequence[Lesson], moment: float) -> dict[LessonKey, Lesson]:
    """For each of these messages that was relabelled, its teacher's last lesson from before this moment."""
    found = {}
    for batch in batches(later):
        is_among = (
            replaced.c.user.in_({it.user for it in batch}),
            replaced.c.identity.in_([it.identity for it in batch]),
        )
        query = select(replaced).where(*is_among, replaced.c.learned_at < moment).order_by(replaced.c.learned_at)
        for row in connection.execute(query):
            lesson = Lesson(**{**row._asdict(), "label": Label(row.label), "origin": Origin(row.origin)})
            found[lesson.key] = lesson
    return found


def rewind(connection: Connection, restored: Iterable[Lesson]) -> None:
    """These labels are in force again: drop their records, and those of the labels that followed them."""
    for lesson in restored:
        of_message = (replaced.c.user == lesson.user, replaced.c.identity == lesson.identity)
        connection.execute(delete(replaced).where(*of_message, replaced.c.learned_at >= lesson.learned_at))


def unshare(connection: Connection, user: str) -> None:
    """So that no undo puts a lesson of this user's back into the shared model."""
    connection.execute(update(replaced).where(replaced.c.user == user).values(in_own=True, in_shared=False))


def withdraw(connection: Connection, gone: Iterable[Lesson]) -> None:
    now = clock.now(connection)
    rows = [{"user": it.user, "identity": it.identity, "label": it.label, "seen_at": now} for it in gone]
    upsert(connection, withdrawn, rows)


def withdrawn_since(connection: Connection, moment: float) -> set[tuple[str, bytes, float]]:
    rows = connection.execute(select(withdrawn).where(withdrawn.c.seen_at >= moment))
    return {(row.user, row.identity, row.seen_at) for row in rows}


def withdrawn_labels(connection: Connection, user: str, identities: Iterable[bytes]) -> dict[bytes, Label]:
    query = select(withdrawn.c.identity, withdrawn.c.label).where(withdrawn.c.user == user)
    return {
        identity: Label(label)
        for batch in batches(identities)
        for identity, label in connection.execute(query.where(withdrawn.c.identity.in_(batch)))
    }
