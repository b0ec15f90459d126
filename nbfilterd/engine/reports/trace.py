"""Where mail went, and why: each copy's delivery, joined to what watchers have seen of it since."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import Connection

from nbfilterd.common.batches import batches
from nbfilterd.common.domain import Origin, Role
from nbfilterd.engine.core import Engine
from nbfilterd.engine.deliveries.whereabouts import MOVE_SECONDS, Trail, trails
from nbfilterd.store import deliveries, lessons, move_requests, stays
from nbfilterd.store.deliveries import IMAP_DOOR, Delivery, Fate
from nbfilterd.store.deliveries import Query as Query
from nbfilterd.store.lessons import Lesson
from nbfilterd.store.move_requests import MoveRequest
from nbfilterd.store.stays import Mover


class Journey(NamedTuple):
    """One copy's. Mail that was only found in a folder has no delivery; mail that nobody watches has no trail."""

    delivery: Delivery | None
    trail: Trail


class Traced(NamedTuple):
    delivery: Delivery
    trail: Trail
    correction: Lesson | None
    request: MoveRequest | None


def trace(engine: Engine, query: Query, most: int | None) -> Iterator[Traced]:
    """Newest first."""
    with engine.store.reading() as connection:
        for batch in batches(deliveries.newest(connection, query, most)):
            traced: dict[Delivery, Traced] = {}
            for user, theirs in groupby(sorted(batch, key=lambda each: each.user), lambda each: each.user):
                identities = {each.identity for each in theirs}
                taught, asked = (
                    lessons.find(connection, user, identities),
                    move_requests.find(connection, user, identities),
                )
                for identity, found in journeys(connection, user, identities).items():
                    lesson = taught.get(identity)
                    correction = lesson if lesson and lesson.origin is Origin.CORRECTION else None
                    traced |= {way: Traced(way, trail, correction, asked.get(identity)) for way, trail in found if way}
            yield from (traced[each] for each in batch if each in traced)


def journeys(connection: Connection, user: str, identities: Collection[bytes]) -> dict[bytes, list[Journey]]:
    """A stamp names no delivery, so twins are matched to what was seen of them by their order."""
    unmatched = {identity: trails(found) for identity, found in stays.of_messages(connection, user, identities).items()}
    matched: defaultdict[bytes, list[Journey]] = defaultdict(list)
    for delivery in deliveries.of_messages(connection, user, identities):
        waiting = unmatched.get(delivery.identity, []) if delivery.fate is Fate.DELIVERED else []
        trail = next(
            (each for each in waiting if (each[-1].left_at or delivery.seen_at) > delivery.seen_at - MOVE_SECONDS), []
        )
        if trail:
            waiting.remove(trail)
        matched[delivery.identity].append(Journey(delivery, _from_filing(delivery, trail)))
    for identity, others in unmatched.items():
        matched[identity] += [Journey(None, trail) for trail in others]
    return matched


def _from_filing(delivery: Delivery, trail: Trail) -> Trail:
    """The IMAP door finds mail in the inbox. Its first move is the filing, and no later move."""
    is_filed = (
        delivery.door == IMAP_DOOR and len(trail) > 1 and trail[0].role is Role.INBOX and delivery.folder != "INBOX"
    )
    return trail[1:] if is_filed and trail[1].mover is Mover.FILTER else trail
