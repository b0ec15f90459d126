"""The record of deliveries: what a door did with each recent copy. It holds no subject and no text."""

from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, delete, func, or_, select

from nbfilterd.common.batches import batches
from nbfilterd.common.domain import SHARED, Reason, Verdict
from nbfilterd.common.searching import address_in, search_words
from nbfilterd.mail.addresses import plain_address, plain_domain
from nbfilterd.store.queries import insert_into, rows_of_keys
from nbfilterd.store.schema import deliveries

IMAP_DOOR = "imap"


class Fate(StrEnum):
    DELIVERED = "delivered"  # or handed back to the mail server, stamped
    DEFERRED = "deferred"  # the sending server will try again
    REJECTED = "rejected"  # by us, as spam
    REFUSED = "refused"  # for good, by the next hop


class Delivery(NamedTuple):
    identity: bytes
    user: str
    seen_at: float
    fate: Fate
    verdict: Verdict
    reason: Reason
    score: float
    folder: str
    door: str
    queue_id: str
    message_id: str  # without its brackets
    sender: str
    sender_name: str
    envelope_sender: str
    is_observed: bool = False
    other_verdict: Verdict | None = None


class Query(NamedTuple):
    """What is left empty matches everything."""

    sender: str = ""  # an address, a domain or a name, as somebody typed it
    user: str = SHARED
    message_id: str = ""
    since: float = 0.0


_ALL = select(*[deliveries.c[name] for name in Delivery._fields])
_AMONG = deliveries.c.identity.in_(bindparam("identities", expanding=True))
_UNSETTLED = _ALL.where(_AMONG, or_(deliveries.c.fate == Fate.DEFERRED, deliveries.c.door == IMAP_DOOR))
_REMOVE = delete(deliveries).where(
    deliveries.c.identity == bindparam("of"),
    deliveries.c.user == bindparam("of_user"),
    deliveries.c.seen_at == bindparam("at"),
)


def unsettled(connection: Connection, identities: Iterable[bytes]) -> Iterator[Delivery]:
    """Those that a door may meet again: deferred mail, and mail that was judged where it lay."""
    for batch in batches(set(identities)):
        yield from map(_delivery, connection.execute(_UNSETTLED, {"identities": batch}))


def save(connection: Connection, new: Iterable[Delivery], outdated: Iterable[Delivery] = ()) -> None:
    if keys := [dict(zip(("of", "of_user", "at"), each[:3], strict=True)) for each in outdated]:
        connection.execute(_REMOVE, keys)
    if rows := [each._asdict() for each in new]:
        connection.execute(insert_into(connection, deliveries).on_conflict_do_nothing(), rows)


def of_messages(connection: Connection, user: str, identities: Iterable[bytes]) -> Iterator[Delivery]:
    return of_keys(connection, ((user, identity) for identity in identities))


def of_keys(connection: Connection, keys: Iterable[tuple[str, bytes]]) -> Iterator[Delivery]:
    """Each one's oldest first."""
    return (
        _delivery(row) for _, row in rows_of_keys(connection, _ALL.order_by(deliveries.c.seen_at + 0), deliveries, keys)
    )


def users_since(connection: Connection, since: float, only_unsure: bool = False) -> list[str]:
    """The latest to get mail first."""
    query = select(deliveries.c.user).where(deliveries.c.seen_at >= since).group_by(deliveries.c.user)
    query = query.order_by(func.max(deliveries.c.seen_at).desc())
    return list(connection.scalars(query.where(deliveries.c.verdict == Verdict.UNSURE) if only_unsure else query))


def newest(connection: Connection, query: Query, most: int | None) -> list[Delivery]:
    conditions = [deliveries.c.seen_at >= query.since] if query.since else []
    if query.user != SHARED:
        conditions.append(deliveries.c.user == query.user)
    if query.message_id:
        conditions.append(deliveries.c.message_id == query.message_id)
    if query.sender:
        conditions += _from(query.sender)
    # Few rows match a search, and SQLite sorts them sooner than it visits every row in the index's order.
    order = deliveries.c.seen_at + 0 if query.message_id or query.sender or query.user else deliveries.c.seen_at
    return list(map(_delivery, connection.execute(_ALL.where(*conditions).order_by(order.desc()).limit(most))))


def _from(typed: str) -> list[ColumnElement[bool]]:
    addresses = deliveries.c.sender, deliveries.c.envelope_sender
    if address := address_in(typed):
        return [or_(*(column.in_([address, plain_address(address)]) for column in addresses))]
    if typed.startswith("@"):
        endings = [joint + domain for joint in "@." for domain in {typed[1:].lower(), plain_domain(typed[1:])}]
        return [or_(*(column.endswith(ending, autoescape=True) for column in addresses for ending in endings))]
    columns = (*addresses, deliveries.c.sender_name)
    return [or_(*(column.contains(word, autoescape=True) for column in columns)) for word in search_words(typed)]


def _delivery(row: Sequence[Any]) -> Delivery:
    identity, user, seen_at, fate, verdict, reason, *rest, other = row
    rest.append(other and Verdict(other))
    return Delivery(identity, user, seen_at, Fate(fate), Verdict(verdict), Reason(reason), *rest)
