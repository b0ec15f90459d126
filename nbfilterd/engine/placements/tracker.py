"""Apply the rule for moves to the store. A lesson and the placement that caused it are written in one transaction."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial

from sqlalchemy import Connection

from nbfilterd.common import log, metrics
from nbfilterd.common.batches import batches, interleaved
from nbfilterd.common.domain import DAY, SHARED, Label, Origin, Role, StoreUnavailable
from nbfilterd.config.mailboxes import Folders
from nbfilterd.engine.core import Engine
from nbfilterd.engine.learning.prepared import Prepared
from nbfilterd.engine.learning.selection import is_worth_learning
from nbfilterd.engine.learning.session import Session
from nbfilterd.engine.placements import day_one, mass_moves
from nbfilterd.engine.placements.rule import (
    KEPT,
    Decision,
    Event,
    Sighting,
    Teaching,
    decide,
    is_new_mail,
    may_sort_existing,
)
from nbfilterd.engine.senders.correspondents import remember_sent
from nbfilterd.mail.probe import is_probe
from nbfilterd.mailbox.folders import path_of, role_of
from nbfilterd.senders.outgoing import outgoing
from nbfilterd.store import clock, lessons, placements
from nbfilterd.store.placements import Key, Placement, Placer

MAX_MESSAGE_BYTES = 2 << 20
"""Watchers read no more of a message than this. A larger one is judged and learned from its start."""

MAX_KEPT = 200
"""Of the mail that is read or filed at one go, only the newest so many are looked at for a lesson."""

_LESSONS_PER_TRANSACTION = 50
_FILES_SPAM = 3  # lessons


class Stopped(Exception):
    """A watcher ends its look, as the daemon is stopping."""


class MoveTracker[Handle: Hashable]:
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
        self._spam_in_sample = 0

    def report(self, sightings: Sequence[Sighting[Handle]], *, sorting: bool = False) -> list[Sighting[Handle]]:
        """Record and learn. With `sorting`, new mail is left unrecorded and returned."""
        if not sightings:
            return []
        new_mail, placed = [], {}
        teaching: list[tuple[Sighting[Handle], Decision]] = []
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
                if (decision.lesson or decision.is_discarded) and twin_role is None:
                    teaching.append((seen, decision))
                else:
                    placed[seen.key] = decision.placement
            kept = [(seen, it) for seen, it in teaching if it.lesson == KEPT and seen.event is not Event.SAMPLED]
            surplus = {seen.key: it.placement for seen, it in sorted(kept, key=lambda it: -it[0].received)[MAX_KEPT:]}
            placements.save(connection, self._user, placed | surplus)
        passed_over = {*surplus, *self._hold_mass_moves(teaching)}
        for batch in batches((seen for seen, _ in teaching if seen.key not in passed_over), _LESSONS_PER_TRANSACTION):
            self._teach(batch)
        return new_mail

    def report_day_one(self, found: Sequence[Sighting[Handle]]) -> None:
        """Learn from the newest spam and ham, evenly mixed, as a model taught one class at a time leans to it."""
        with self._engine.store.reading() as connection:
            last = placements.find(connection, self._user, (seen.key.identity for seen in found))
        # Mail that one of our doors filed before this first look, and that has left that folder since.
        in_place = {seen.key for seen in found if seen.key in last and last[seen.key].role is seen.role.broad}
        strays = {key for key, placement in last.items() if placement.placer is Placer.FILTER} - in_place
        self.report([seen._replace(event=Event.RELISTED) for seen in found if seen.key in strays])
        shared = self._engine.models.current(SHARED).shared.model
        site_lessons = shared.spam + shared.ham if self._engine.config.users.share else 0
        sample = day_one.sample(found, self._settings, site_lessons)
        self._spam_in_sample = len(sample[Label.SPAM])
        mixed = interleaved([sample[Label.HAM], sample[Label.SPAM]])[::-1]
        self.report([seen._replace(event=Event.SAMPLED) for seen in mixed])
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
        remember_sent(self._engine, [(self._user, outgoing(start)) for start in starts])

    def _hold_mass_moves(self, teaching: list[tuple[Sighting[Handle], Decision]]) -> Iterator[Key]:
        for label in Label:
            moved = [
                (seen, decision.placement)
                for seen, decision in teaching
                if seen.event is Event.ARRIVED
                and decision.lesson
                and decision.lesson != KEPT
                and decision.lesson.label is label
            ]
            placed = {seen.key: placement for seen, placement in moved}
            sample = partial(self._sample, [seen for seen, _ in moved])
            if placed and mass_moves.hold_if_mass_move(self._engine, self._user, label, placed, sample):
                yield from placed

    def _sample(self, sightings: list[Sighting[Handle]]) -> Iterable[Prepared]:
        return self._prepared(sightings[:: max(len(sightings) // mass_moves.SAMPLE, 1)]).values()

    def _prepared(self, sightings: list[Sighting[Handle]]) -> dict[Handle, Prepared]:
        prepared = {}
        for handle, raw in self._load([seen.handle for seen in sightings]):
            if is_probe(raw):
                continue
            try:
                prepared[handle] = self._engine.prepare(raw, among=len(sightings))
            except StoreUnavailable:
                raise
            except Exception as fault:  # one message must not stop a mailbox for good
                metrics.ERRORS.labels("learning").inc()
                log.warning("unreadable", user=self._user, message=handle, cause=log.cause(fault))
        return prepared

    def _teach(self, sightings: list[Sighting[Handle]]) -> None:
        prepared = self._prepared([seen for seen in sightings if seen.role is not Role.TRASH])
        with self._engine.teaching(self._user) as session:
            last, known = self._look_up(session.connection, sightings)
            session.recall(message.identity for message in prepared.values())
            placed = {}
            for seen in sightings:
                decision, message = self._decide(last, known, seen), prepared.get(seen.handle)
                if decision.is_discarded:
                    self._take_back_if_fresh(session, seen.key.identity)
                elif message is None:
                    continue
                elif decision.lesson and self._is_worth_learning(session, message, decision.lesson, seen):
                    session.learn(message, *decision.lesson, overruled=decision.overruled)
                last[seen.key] = placed[seen.key] = decision.placement
            placements.save(session.connection, self._user, placed)

    def _is_worth_learning(self, session: Session, message: Prepared, lesson: Teaching, seen: Sighting[Handle]) -> bool:
        if lesson.origin is not Origin.INFERRED:
            return True
        spam = self._spam_in_sample + sum(claim.label is Label.SPAM for claim in session.standing.claims)
        return is_worth_learning(session, message, lesson.label, is_vouched_for=seen.is_flagged or spam >= _FILES_SPAM)

    @staticmethod
    def _take_back_if_fresh(session: Session, identity: bytes) -> None:
        """Mail that is opened and soon deleted was not kept, and is often spam."""
        lesson = session.lesson(identity)
        if lesson and lesson.learned_at > clock.ago(session.connection, DAY):
            session.forget(identity)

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


def moves_in_hand(engine: Engine, user: str, keys: Iterable[Key]) -> dict[Key, Role]:
    """Where the filter is moving these messages. One that it has seen arrive, or that the user took, is left out."""
    with engine.store.reading() as connection:
        placed = placements.find(connection, user, (key.identity for key in keys))
    return {key: last.bound_for for key, last in placed.items() if last.bound_for and last.placer is Placer.FILTER}
