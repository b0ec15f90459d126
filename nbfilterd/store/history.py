"""What `undo` and expiry need beside the lessons: labels that were replaced, and lessons that were withdrawn."""

from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, delete, select

from nbfilterd.common.batches import batches
from nbfilterd.common.domain import Label, Origin
from nbfilterd.store import clock
from nbfilterd.store.lessons import Lesson
from nbfilterd.store.queries import upsert
from nbfilterd.store.schema import replaced, withdrawn


def note_replaced(connection: Connection, user: str, earlier: Sequence[Lesson]) -> None:
    rows = [{"user": user, **lesson._asdict()} for lesson in earlier]
    upsert(connection, replaced, [{column.name: row[column.name] for column in replaced.c} for row in rows])


def labels_before(connection: Connection, user: str, moment: float) -> dict[bytes, Lesson]:
    """For each relabelled message, its last lesson from before this moment."""
    query = select(replaced).where(replaced.c.user == user, replaced.c.learned_at < moment)
    return {
        row.identity: Lesson(row.identity, Label(row.label), Origin(row.origin), row.learned_at, row.teacher, None)
        for row in connection.execute(query.order_by(replaced.c.learned_at))
    }


def rewind(connection: Connection, user: str, restored: Iterable[Lesson]) -> None:
    """These labels are in force again: drop their records, and those of the labels that followed them."""
    for lesson in restored:
        of_message = (replaced.c.user == user, replaced.c.identity == lesson.identity)
        connection.execute(delete(replaced).where(*of_message, replaced.c.learned_at >= lesson.learned_at))


def withdraw(connection: Connection, user: str, gone: Iterable[Lesson]) -> None:
    now = clock.now(connection)
    rows = [{"user": user, "identity": lesson.identity, "label": lesson.label, "seen_at": now} for lesson in gone]
    upsert(connection, withdrawn, rows)


def withdrawn_labels(connection: Connection, user: str, identities: Iterable[bytes]) -> dict[bytes, Label]:
    query = select(withdrawn.c.identity, withdrawn.c.label).where(withdrawn.c.user == user)
    return {
        identity: Label(label)
        for batch in batches(identities)
        for identity, label in connection.execute(query.where(withdrawn.c.identity.in_(batch)))
    }
