"""Reports: a sketch of each recent correction, and the wave that it belongs to. And what waves have pulled."""

from collections.abc import Collection, Iterable, Sequence
from itertools import product
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, select, update

from nbfilterd.common.batches import batches
from nbfilterd.common.domain import Label
from nbfilterd.store.lookups import LookupTable
from nbfilterd.store.queries import upsert
from nbfilterd.store.schema import pulled, reports

CALLED_OFF = "called off"
"""In place of the label of a report whose wave the administrator has undone."""


class Report(NamedTuple):
    identity: bytes
    user: str
    label: str
    seen_at: float
    sketch: bytes
    wave: str | None = None


class Pulled(NamedTuple):
    identity: bytes
    user: str
    wave: str
    seen_at: float


IN_WAVES = LookupTable[bytes, Report](reports, Report, Report._fields, where=reports.c.wave.is_not(None))


def recent(connection: Connection, most: int) -> list[Report]:
    """Newest first."""
    query = select(*[reports.c[name] for name in Report._fields])
    return [Report(*row) for row in connection.execute(query.order_by(reports.c.seen_at.desc()).limit(most))]


def save(connection: Connection, changed: Collection[Report]) -> None:
    upsert(connection, reports, [report._asdict() for report in changed])
    IN_WAVES.announce(connection, {report.identity for report in changed if report.wave})


def remove(connection: Connection, user: str, identities: Iterable[bytes]) -> None:
    for batch in batches(identities):
        theirs = delete(reports).where(reports.c.user == user, reports.c.identity.in_(batch))
        gone = connection.execute(theirs.returning(reports.c.identity, reports.c.wave)).all()
        IN_WAVES.announce(connection, [identity for identity, wave in gone if wave])


def reporters(connection: Connection) -> set[str]:
    """Of spam."""
    return set(connection.scalars(select(reports.c.user).where(reports.c.label == Label.SPAM).distinct()))


def dismiss(connection: Connection, user: str) -> None:
    """Drop the user's reports of spam. Their word that they want some mail stands."""
    connection.execute(delete(reports).where(reports.c.user == user, reports.c.label == Label.SPAM))
    IN_WAVES.announce(connection)


def call_off(connection: Connection, wave: str) -> None:
    """Its reports stay, so that further ones join it and do not start it again."""
    connection.execute(
        update(reports).where(reports.c.wave == wave, reports.c.label == Label.SPAM).values(label=CALLED_OFF)
    )
    IN_WAVES.announce(connection)


def prune(connection: Connection, before: float) -> None:
    """A wave's reports go together, once the last is old. What it has pulled stays in Spam."""
    connection.execute(delete(reports).where(reports.c.wave.is_(None), reports.c.seen_at < before))
    names = select(reports.c.wave).where(reports.c.wave.is_not(None)).group_by(reports.c.wave)
    if ended := connection.scalars(names.having(func.max(reports.c.seen_at) < before)).all():
        for table, batch in product((reports, pulled), batches(ended)):
            connection.execute(delete(table).where(table.c.wave.in_(batch)))
        IN_WAVES.announce(connection)


def note_pulled(connection: Connection, copies: Sequence[Pulled]) -> None:
    upsert(connection, pulled, [copy._asdict() for copy in copies])


def pulled_copies(connection: Connection) -> list[Pulled]:
    return [Pulled(*row) for row in connection.execute(select(*[pulled.c[name] for name in Pulled._fields]))]


def with_pulled_copies(connection: Connection) -> set[str]:
    return set(connection.scalars(select(pulled.c.wave).distinct()))


def release(connection: Connection, wave: str) -> list[Pulled]:
    theirs = delete(pulled).where(pulled.c.wave == wave).returning(*[pulled.c[name] for name in Pulled._fields])
    return [Pulled(*row) for row in connection.execute(theirs)]
