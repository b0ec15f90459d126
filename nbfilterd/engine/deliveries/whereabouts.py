"""Where each recent copy lies, and the way that it came there.

Watchers say what has turned up in a folder and what is still there, and may repeat themselves. This teaches nothing.
"""

import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from sqlalchemy import Connection

from nbfilterd.common.domain import DAY, Role
from nbfilterd.engine.core import Engine
from nbfilterd.engine.placements.rule import Event, Sighting
from nbfilterd.store import deliveries, placements, stays
from nbfilterd.store.stays import Mover, Stay

MOVE_SECONDS = 600
"""A copy that leaves one folder and turns up in another within this time has moved. Folders are looked at in turns."""

Trail = list[Stay]
"""One copy's stays, oldest first."""


class Located(NamedTuple):
    """A message in a mailbox."""

    folder: str  # as people read it
    spot: str  # tells it from all others there
    seen: Sighting[Any]


class Whereabouts:
    """Of one mailbox. Make one for each look, before the folders are listed."""

    def __init__(self, engine: Engine, user: str, mailbox: str) -> None:
        self._engine, self._user, self._mailbox = engine, user, mailbox
        self._began_at = time.time()

    def note_arrivals(self, found: Sequence[Located]) -> None:
        """Call before the sightings are reported, while their placements still say who is moving them."""
        if not found:
            return
        identities = {each.seen.key.identity for each in found}
        with self._engine.store.reading() as connection:
            known = stays.of_messages(connection, self._user, identities)
        if not (found := [each for each in found if each.seen.key.identity in known or _is_recent(each.seen)]):
            return
        with self._changing() as connection:
            known = stays.of_messages(connection, self._user, identities)
            placed, new = placements.find(connection, self._user, identities), {}
            for each in found:
                key, earlier = each.seen.key, known.get(each.seen.key.identity, [])
                has_moved = any(other.delivery == key.delivery and other.folder != each.folder for other in earlier)
                mover = Mover.USER if has_moved and each.seen.event is Event.ARRIVED else Mover.UNKNOWN
                if has_moved and key in placed and placed[key].bound_for is each.seen.role.broad:
                    mover = Mover.FILTER
                stay = self._stay(each, mover)
                if not any(other.place == stay.place and other.left_at is None for other in earlier):
                    new[stay.place] = stay
            stays.save(connection, self._user, new.values())

    def note_departures(self, folder: str, still_there: Callable[[list[str]], Collection[str]]) -> None:
        """`still_there` is given spots. A message that was only marked as deleted can be there again."""
        with self._engine.store.reading() as connection:
            ended = stays.ended_in(connection, self._user, self._mailbox, folder, self._began_at - DAY)
            present = stays.present_in(connection, self._user, self._mailbox, folder)
        at_spot = {stay.spot: stay for stay in (*sorted(ended, key=lambda stay: stay.seen_at), *present)}
        known = [stay for stay in at_spot.values() if max(stay.seen_at, stay.left_at or 0) < self._began_at]
        there, now = still_there([stay.spot for stay in known]) if known else (), time.time()
        changed = [stay for stay in known if (stay.spot in there) != (stay.left_at is None)]
        if changed:
            with self._changing() as connection:
                stays.save(connection, self._user, (s._replace(left_at=None if s.left_at else now) for s in changed))

    def note_folders(self, existing: Collection[str]) -> None:
        """What lay in any other has gone with it."""
        with self._engine.store.reading() as connection:
            occupied = stays.occupied_folders(connection, self._user, self._mailbox)
        for folder in occupied.difference(existing):
            self.note_departures(folder, lambda _: ())

    def note_search(self, identities: Collection[bytes], found: Sequence[Located]) -> dict[bytes, list[Stay]]:
        """These are all the copies of these messages, outside the trash. Returns all their stays."""
        with self._engine.store.reading() as connection:
            known = stays.of_messages(connection, self._user, identities)
        if not self._differences(known, found):
            return known
        with self._changing() as connection:
            stays.save(
                connection, self._user, self._differences(stays.of_messages(connection, self._user, identities), found)
            )
            return stays.of_messages(connection, self._user, identities)

    def note_moves(self, before: Sequence[Located], after: Sequence[Located], mover: Mover) -> None:
        """Our own, which a watcher may have seen first."""
        with self._changing() as connection:
            known = stays.of_messages(connection, self._user, (each.seen.key.identity for each in before))
            present = {stay.place: stay for some in known.values() for stay in some if stay.left_at is None}
            left = (present.get((self._mailbox, each.folder, each.spot)) for each in before)
            changed = [stay._replace(left_at=time.time()) for stay in left if stay]
            for stay in (self._stay(each, mover) for each in after):
                changed.append(present.get(stay.place, stay)._replace(mover=mover))
            stays.save(connection, self._user, changed)

    def _differences(self, known: dict[bytes, list[Stay]], found: Sequence[Located]) -> list[Stay]:
        new = {stay.place: stay for stay in (self._stay(each, Mover.UNKNOWN) for each in found)}
        present = [
            stay for some in known.values() for stay in some if stay.mailbox == self._mailbox and not stay.left_at
        ]
        unseen = [stay for stay in present if new.pop(stay.place, None) is None]
        gone = [stay for stay in unseen if stay.role is not Role.TRASH and stay.seen_at < self._began_at]
        return [*(stay._replace(left_at=time.time()) for stay in gone), *new.values()]

    def _stay(self, found: Located, mover: Mover) -> Stay:
        key = found.seen.key
        return Stay(
            key.identity, time.time(), self._mailbox, found.folder, found.spot, found.seen.role, key.delivery, mover
        )

    @contextmanager
    def _changing(self) -> Iterator[Connection]:
        with self._engine.store.writing() as connection:
            self._engine.store.backend.lock(connection, f"stays {self._user}")
            yield connection


def note_unfound(engine: Engine, user: str, identities: Collection[bytes]) -> None:
    """After a search of all the user's mailboxes: what has never been seen has left where it was sent."""
    with engine.store.reading() as connection:
        unseen = set(identities) - stays.of_messages(connection, user, identities).keys()
        sent = {each.identity: each for each in deliveries.of_messages(connection, user, unseen) if each.folder}
    if sent:
        with engine.store.writing() as connection:
            gone = (Stay(it.identity, it.seen_at, "", it.folder, "", Role.ORDINARY, b"") for it in sent.values())
            stays.save(connection, user, (stay._replace(left_at=time.time()) for stay in gone))


def trails(of_message: Sequence[Stay]) -> list[Trail]:
    """Sort one message's stays, oldest first, by copy."""
    found: list[Trail] = []
    for stay in [stay for stay in of_message if stay.spot] or of_message:  # one that was seen ends any guess
        ended = [trail for trail in found if _leads_to(trail[-1], stay)]
        if not ended:
            found.append([stay])
            continue
        trail = min(ended, key=lambda trail: abs((trail[-1].left_at or 0) - stay.seen_at))
        if trail[-1].folder == stay.folder:  # it was only renumbered
            trail[-1] = trail[-1]._replace(spot=stay.spot, left_at=stay.left_at)
        else:
            trail.append(stay)
    return found


def _leads_to(last: Stay, following: Stay) -> bool:
    if last.left_at is None or (last.mailbox, last.delivery) != (following.mailbox, following.delivery):
        return False
    # Twins can share their delivery's hash. One that came while the other lay in the same folder is not that one.
    if last.folder == following.folder and last.left_at > following.seen_at + 1 and following.mover is Mover.UNKNOWN:
        return False
    return following.mover is not Mover.UNKNOWN or last.left_at > following.seen_at - MOVE_SECONDS


def _is_recent(seen: Sighting[Any]) -> bool:
    """A first look at a mailbox meets years of mail that no door of ours has seen."""
    return seen.event is Event.ARRIVED or seen.role is Role.UNSURE or seen.received > time.time() - DAY
