"""Sign-ins that were ended before their time. Only hashes are kept, so erasing a user brings none of theirs back."""

from collections.abc import Sequence
from hashlib import blake2b

from sqlalchemy import Connection, delete, select

from nbfilterd.store import clock
from nbfilterd.store.queries import insert_into
from nbfilterd.store.schema import revocations


def counts(connection: Connection, names: Sequence[str]) -> list[int]:
    """How often each has been revoked."""
    digests = [_digest(name) for name in names]
    rows = connection.execute(select(revocations).where(revocations.c.digest.in_(digests)))
    found = {row.digest: row.times for row in rows}
    return [found.get(digest, 0) for digest in digests]


def add(connection: Connection, name: str, until: float | None = None) -> None:
    """`until` is when what it names expires anyway."""
    connection.execute(delete(revocations).where(revocations.c.until < clock.ago(connection, clock.LEAP_SECONDS)))
    statement = insert_into(connection, revocations).values(digest=_digest(name), times=1, until=until)
    again = {"times": revocations.c.times + 1}
    connection.execute(statement.on_conflict_do_update(index_elements=["digest"], set_=again))


def _digest(name: str) -> bytes:
    return blake2b(name.encode(), digest_size=16).digest()
