"""Where mail went, and why: each copy's delivery, joined to what watchers have seen of it since."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import chain
from typing import NamedTuple

from sqlalchemy import Connection

from nbfilterd.common.batches import batches
from nbfilterd.common.domain import Origin, Role
from nbfilterd.engine.core import Engine
from nbfilterd.engine.deliveries.whereabouts import MOVE_SECONDS, Trail, trails
from nbfilterd.store import deliveries, lessons, move_requests, stays
from nbfilterd.store.deliveries import IMAP_DOOR, Delivery, Fate
from nbfilterd.store.deliveries import Query as Query
from nbfilterd.store.lessons import Lesson, LessonKey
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
            keys = {(each.user, each.identity) for each in batch}
            corrections = {
                key: it for key, it in lessons.of_keys(connection, keys).items() if it.origin is Origin.CORRECTION
            }
            asked, trail_of = move_requests.of_keys(connection, keys), dict(chain(*journeys(connection, keys).values()))
            for each in batch:
                key = each.user, each.identity
                yield Traced(each, trail_of.get(each, []), corrections.get(key), asked.get(key))


def journeys(connection: Connection, keys: Collection[LessonKey]) -> dict[LessonKey, list[Journey]]:
    """By user and identity. A stamp names no delivery, so twins are matched to their trails by their order."""
    unmatched = {key: trails(found) for key, found in stays.of_keys(connection, keys).items()}
    matched: defaultdict[LessonKey, list[Journey]] = defaultdict(list)
    for delivery in deliveries.of_keys(connection, keys):
        key, earliest = (delivery.user, delivery.identity), delivery.seen_at - MOVE_SECONDS
        waiting = unmatched.get(key, []) if delivery.fate is Fate.DELIVERED else []
        if trail := next((each for each in waiting if (each[-1].left_at or delivery.seen_at) > earliest), []):
            waiting.remove(trail)
        matched[key].append(Journey(delivery, _from_filing(delivery, trail)))
    for key, others in unmatched.items():
        matched[key] += [Journey(None, trail) for trail in others]
    return matched


def _from_filing(delivery: Delivery, trail: Trail) -> Trail:
    """The IMAP door finds mail in the inbox. Its first move is the filing, and no later move."""
    is_filed = (
        delivery.door == IMAP_DOOR and len(trail) > 1 and trail[0].role is Role.INBOX and delivery.folder != "INBOX"
    )
    return trail[1:] if is_filed and trail[1].mover is Mover.FILTER else trail
