"""What people have answered: the verdicts that they spoke to, and the lessons that they undid on the review page.

Mistakes are not counted as they happen. One is a verdict that the message's lesson contradicts now, so an undo or a
change of mind leaves the count right.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from sqlalchemy import Connection, and_, delete, select

from nbfilterd.common.domain import DAY, SHARED, Label, Origin, Verdict
from nbfilterd.store import clock
from nbfilterd.store.queries import insert_into, rows_of_keys, upsert
from nbfilterd.store.schema import answered, lessons, undone, withdrawn


class UndoneLesson(NamedTuple):
    user: str
    identity: bytes
    seen_at: float  # of the undo
    label: Label
    origin: Origin
    excerpt: bytes


def mistake_kind(label: Label, verdict: Verdict) -> str:
    return f"{label}_judged_{verdict}"


def note_verdicts(connection: Connection, user: str, verdicts: Mapping[bytes, Verdict]) -> None:
    if verdicts:
        common = {"user": user, "seen_at": clock.now(connection)}
        rows = [{**common, "identity": identity, "verdict": verdicts[identity]} for identity in sorted(verdicts)]
        connection.execute(insert_into(connection, answered).on_conflict_do_nothing(), rows)


def is_answered(connection: Connection, user: str, identity: bytes) -> bool:
    query = select(answered.c.user).where(answered.c.user == user, answered.c.identity == identity)
    return connection.execute(query).first() is not None


def mistakes(connection: Connection, user: str, first_day: int) -> Counter[tuple[str, int, str]]:
    """By user, day and kind. The shared model's name stands for everybody."""
    is_its_lesson = and_(lessons.c.user == answered.c.user, lessons.c.identity == answered.c.identity)
    query = (
        select(answered.c.user, answered.c.seen_at, lessons.c.label, answered.c.verdict)
        .join(lessons, is_its_lesson)
        .where(answered.c.seen_at >= first_day * DAY, lessons.c.origin == Origin.CORRECTION)
        .where(lessons.c.label != answered.c.verdict)
    )
    rows = connection.execute(query if user == SHARED else query.where(answered.c.user == user))
    return Counter((name, int(moment // DAY), mistake_kind(label, verdict)) for name, moment, label, verdict in rows)


def save_undone(connection: Connection, gone: Iterable[UndoneLesson]) -> None:
    upsert(connection, undone, [each._asdict() for each in gone])


def find_undone(connection: Connection, keys: Iterable[tuple[str, bytes]]) -> dict[tuple[str, bytes], UndoneLesson]:
    found = {key: UndoneLesson(*row) for key, row in rows_of_keys(connection, select(undone), undone, keys)}
    return {key: each._replace(label=Label(each.label), origin=Origin(each.origin)) for key, each in found.items()}


def readmit(connection: Connection, user: str, identities: Collection[bytes]) -> None:
    """Let undone lessons be learned again, whatever their origin."""
    connection.execute(delete(withdrawn).where(withdrawn.c.user == user, withdrawn.c.identity.in_(identities)))


def drop_undone(connection: Connection, user: str, identities: Collection[bytes]) -> None:
    connection.execute(delete(undone).where(undone.c.user == user, undone.c.identity.in_(identities)))
