"""Apply the rule for moves to the store. A lesson and the placement that caused it are written in one transaction."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, zip_longest
from typing import Generic

from sqlalchemy import Connection

from nbfilterd.common import log, metrics
from nbfilterd.common.batches import batches
from nbfilterd.common.domain import Label, Role, StoreUnavailable
from nbfilterd.config.mailboxes import Folders
from nbfilterd.engine.core import Engine
from nbfilterd.engine.placements.rule import (
    Decision,
    Event,
    Handle,
    Sighting,
    Teaching,
    decide,
    is_new_mail,
    key_of,
    may_sort_existing,
    suggested_label,
)
from nbfilterd.mail.raw import header_values
from nbfilterd.mail.stamp import stamped_verdict
from nbfilterd.mailbox.folders import path_of, role_of
from nbfilterd.store import lessons, placements
from nbfilterd.store.placements import Key, Placement, Placer

MAX_MESSAGE_BYTES = 2 << 20
"""Watchers read no more of a message than this. A larger one is judged and learned from its start."""

FIRST_LOOK = {Role.SPAM: 2000, Role.UNSURE: 2000, Role.SENT: 2000, Role.INBOX: 500, Role.ARCHIVE: 200}
FIRST_LOOK_ELSEWHERE = 50
"""How many of its newest messages are noted when a folder is first seen."""

_LESSONS_PER_TRANSACTION = 50


class Stopped(Exception):
    """A watcher ends its look, as the daemon is stopping."""


def first_look_size(role: Role, settings: Folders) -> int:
    is_sampled = role in (Role.SPAM, Role.INBOX, Role.ARCHIVE)
    return max(FIRST_LOOK.get(role, FIRST_LOOK_ELSEWHERE), settings.first_lessons if is_sampled else 0)


class MoveTracker(Generic[Handle]):
    """One look at one user's folders. `load` gives the messages that are still there, with their handles."""

    def __init__(
        self,
        engine: Engine,
        user: str,
        settings: Folders,
        load: Callable[[list[Handle]], Iterable[tuple[Handle, bytes]]],
    ) -> None:
        self._engine, self._user, self._settings, self._load = engine, user, settings, load
        self._unsure_role = role_of(path_of(settings.unsure), settings).broad
        self._first_seen: dict[Key, Role] = {}

    def report(self, sightings: Sequence[Sighting[Handle]], *, sorting: bool = False) -> list[Sighting[Handle]]:
        """Record and learn. With `sorting`, new mail is left unrecorded and returned."""
        if not sightings:
            return []
        new_mail, teaching, placed = [], [], {}
        with self._engine.store.writing() as connection:
            last, known = self._look_up(connection, sightings)
            for seen in sightings:
                # Arriving in two folders within one look is one delivery with a copy, as Sieve and Gmail labels make.
                twin_role = self._first_seen.get(seen.key) if seen.event is Event.ARRIVED else None
                if sorting and is_new_mail(None if twin_role is Role.ORDINARY else last.get(seen.key), seen):
                    new_mail.append(seen)
                    continue
                if seen.event is Event.ARRIVED and seen.key not in last:
                    self._first_seen[seen.key] = seen.role.broad
                if twin_role is not None and seen.role.broad is Role.ORDINARY:
                    continue
                if twin_role is not None:
                    last.pop(seen.key, None)
                decision = self._decide(last, known, seen)
                if decision.lesson and twin_role is None:
                    teaching.append(seen)
                else:
                    placed[seen.key] = decision.placement
            placements.save(connection, self._user, placed)
        for batch in batches(teaching, _LESSONS_PER_TRANSACTION):
            self._teach(batch)
        return new_mail

    def report_day_one(self, found: Sequence[Sighting[Handle]]) -> None:
        """Learn from the newest spam and ham, turn about, as a model that is taught one class at a time leans to it."""
        with self._engine.store.reading() as connection:
            last = placements.find(connection, self._user, (seen.key.identity for seen in found))
        # Mail that one of our doors filed before this first look, and that has left that folder since.
        in_place = {seen.key for seen in found if seen.key in last and last[seen.key].role is seen.role.broad}
        strays = {key for key, placement in last.items() if placement.placer is Placer.FILTER} - in_place
        self.report([seen._replace(event=Event.RELISTED) for seen in found if seen.key in strays])
        newest: dict[Label | None, dict[Key, Sighting[Handle]]] = {Label.SPAM: {}, Label.HAM: {}, None: {}}
        for seen in sorted(found, key=lambda seen: -seen.received):
            newest[suggested_label(seen)][seen.key] = seen
        in_doubt = newest[Label.SPAM].keys() & newest[Label.HAM].keys()
        picks = (
            [seen for key, seen in newest[label].items() if key not in in_doubt][: self._settings.first_lessons]
            for label in Label
        )
        sample = [seen._replace(event=Event.SAMPLED) for seen in chain(*zip_longest(*picks)) if seen]
        self.report(sample[::-1])
        for batch in batches(found):
            self.report(batch)

    def unsorted(self, sightings: Sequence[Sighting[Handle]], *, existing: bool) -> list[Sighting[Handle]]:
        """The inbox's new mail or, with `existing`, all of it that may be sorted. Records nothing."""
        with self._engine.store.reading() as connection:
            last, known = self._look_up(connection, sightings)
        if not existing:
            return [seen for seen in sightings if is_new_mail(last.get(seen.key), seen)]
        ham = {identity for identity, lesson in known.items() if lesson.label is Label.HAM}
        return [s for s in sightings if s.key.identity not in ham and may_sort_existing(last.get(s.key), s)]

    def note_sent(self, starts: Iterable[bytes]) -> None:
        if message_ids := [value for start in starts for value in header_values(start, "Message-ID")]:
            self._engine.remember_sent(self._user, message_ids)

    def _teach(self, sightings: list[Sighting[Handle]]) -> None:
        prepared = {}
        for handle, raw in self._load([seen.handle for seen in sightings]):
            try:
                prepared[handle] = self._engine.prepare(raw)
            except StoreUnavailable:
                raise
            except Exception as fault:  # one message must not stop a mailbox for good
                metrics.ERRORS.labels("learning").inc()
                log.warning("unreadable", user=self._user, message=handle, cause=log.cause(fault))
        if not prepared:
            return
        with self._engine.teaching(self._user) as session:
            last, known = self._look_up(session.connection, sightings)
            placed = {}
            for seen in sightings:
                if seen.handle in prepared:
                    placement, lesson, overruled = self._decide(last, known, seen)
                    last[seen.key] = placed[seen.key] = placement
                    if lesson:
                        session.learn(prepared[seen.handle], lesson.label, lesson.origin, overruled=overruled)
            placements.save(session.connection, self._user, placed)

    def _look_up(
        self, connection: Connection, sightings: Sequence[Sighting[Handle]]
    ) -> tuple[dict[Key, Placement], dict[bytes, Teaching]]:
        identities = {seen.key.identity for seen in sightings}
        learned = lessons.find(connection, self._user, identities)
        known = {identity: Teaching(lesson.label, lesson.origin) for identity, lesson in learned.items()}
        return placements.find(connection, self._user, identities), known

    def _decide(
        self, last: Mapping[Key, Placement], known: Mapping[bytes, Teaching], seen: Sighting[Handle]
    ) -> Decision:
        return decide(last.get(seen.key), known.get(seen.key.identity), seen, self._unsure_role)


def note_filing(engine: Engine, user: str, stamped: bytes, role: Role) -> None:
    """For a door that files mail itself, so that a move made before any watcher has looked still counts."""
    key = key_of(stamped)
    with suppress(StoreUnavailable), engine.store.writing() as connection:
        if key not in placements.find(connection, user, [key.identity]):
            placements.save(connection, user, {key: Placement(role, Placer.FILTER, stamped_verdict(stamped))})


def is_being_filed(engine: Engine, user: str, raw: bytes) -> bool:
    """Whether the filter has begun to move this message to Spam, and has not yet seen it arrive."""
    key = key_of(raw)
    return moves_in_hand(engine, user, [key]).get(key) is Role.SPAM


def moves_in_hand(engine: Engine, user: str, keys: Iterable[Key]) -> dict[Key, Role]:
    """Where the filter is moving these messages. One that it has seen arrive, or that the user took, is left out."""
    with engine.store.reading() as connection:
        placed = placements.find(connection, user, (key.identity for key in keys))
    return {key: last.bound_for for key, last in placed.items() if last.bound_for and last.placer is Placer.FILTER}
