"""Look again at mail that nobody has read yet: pull a wave's copies, and settle Unsure mail once the model can.

This only asks for moves. They reach no copy that its user has read, flagged or moved, and they teach nothing.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import DAY, NbfilterdError, Reason, Role, StoreUnavailable, Verdict
from nbfilterd.engine.core import Engine
from nbfilterd.engine.deliveries import moves
from nbfilterd.engine.judging import pipeline
from nbfilterd.engine.judging.lookups import LoadedLookups, StoredLookups
from nbfilterd.engine.judging.pipeline import Judged, Mail
from nbfilterd.engine.judging.rules.waves import wave_of
from nbfilterd.engine.judging.waves import WAVE_SECONDS, running_waves
from nbfilterd.engine.placements.rule import key_of
from nbfilterd.store import clock, deliveries, lookups, placements, waves
from nbfilterd.store.placements import Key, Placer
from nbfilterd.store.stays import Mover
from nbfilterd.store.waves import Pulled

MAX_UNREAD = 100
"""So many of the newest unread messages are looked at in a folder."""

UNSURE_SECONDS = 14 * DAY
"""Older mail in Unsure stays there."""

_DESTINATIONS = {Verdict.SPAM: Role.SPAM, Verdict.HAM: Role.ORDINARY}


class SecondLook:
    """It keeps the lookup tables in memory, as it judges many messages. Its calls block."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._lookups = engine, LoadedLookups()

    def waves(self) -> set[str]:
        """Those that are running. The copies of any that has been undone are sent back."""
        with self._engine.store.reading() as connection:
            copies = waves.pulled_copies(connection)
        running = running_waves(StoredLookups(self._engine.store)).by_name
        for name in {copy.wave for copy in copies} - running.keys():
            with self._engine.store.writing() as connection:
                for copy in (theirs := [each for each in copies if each.wave == name]):
                    moves.ask(connection, copy.user, [copy.identity], Role.SPAM, Mover.FILTER, back_to=copy.seen_at)
                waves.release(connection, name)
            log.info("wave-undone", wave=name, messages=len(theirs))
        return {name for name, wave in running.items() if wave.reported_at > time.time() - WAVE_SECONDS}

    def news(self) -> object:
        """A value that changes with every lesson, sender rule and wave."""
        with self._engine.store.reading() as connection:
            return lookups.last_position(connection)

    def recipients(self) -> list[str]:
        """Those who may have a copy of a wave, the latest to get mail first."""
        return self._users(WAVE_SECONDS, only_unsure=False)

    def users_with_unsure_mail(self) -> list[str]:
        return self._users(UNSURE_SECONDS, only_unsure=True)

    def pull_waves(self, user: str, mailboxes: Sequence[moves.Opener]) -> None:
        found = {
            key.identity: wave.name
            for key, (judgement, facts) in self._judged(user, mailboxes, (Role.INBOX, Role.UNSURE), WAVE_SECONDS)
            if judgement.reason is Reason.WAVE and (wave := wave_of(facts))
        }
        if found:
            with self._engine.store.writing() as connection:
                waves.note_pulled(connection, [Pulled(each, user, name, time.time()) for each, name in found.items()])
                moves.ask(connection, user, found, Role.SPAM, Mover.FILTER)
            metrics.MOVED_LATER.labels("wave").inc(len(found))
            log.info("wave-pulled", user=user, messages=len(found), wave=" ".join(sorted(set(found.values()))))

    def settle_unsure(self, user: str, mailboxes: Sequence[moves.Opener]) -> None:
        """A wave's copies are left to `pull_waves`, which can give them back."""
        judged = dict(self._judged(user, mailboxes, (Role.UNSURE,), UNSURE_SECONDS))
        settled = {
            key: it for key, (it, _) in judged.items() if it.verdict in _DESTINATIONS and it.reason is not Reason.WAVE
        }
        if not settled:
            return
        with self._engine.store.writing() as connection:
            identities, ours = [key.identity for key in settled], defaultdict(list)
            placed = placements.find(connection, user, identities)
            judged_unsure = {
                it.identity
                for it in deliveries.of_messages(connection, user, identities)
                if it.verdict is Verdict.UNSURE
            }
            for key, judgement in settled.items():
                if placed[key].placer is Placer.FILTER if key in placed else key.identity in judged_unsure:
                    ours[judgement.verdict].append(key.identity)
            for verdict, identities in ours.items():
                moves.ask(connection, user, identities, _DESTINATIONS[verdict], Mover.FILTER)
                metrics.MOVED_LATER.labels(verdict).inc(len(identities))
                log.info("judged-again", user=user, messages=len(identities), verdict=verdict)

    def _users(self, seconds: float, only_unsure: bool) -> list[str]:
        with self._engine.store.reading() as connection:
            terms = connection, clock.ago(connection, seconds), only_unsure
            return list(dict.fromkeys([*deliveries.users_since(*terms), *placements.users_since(*terms)]))

    def _judged(
        self, user: str, mailboxes: Sequence[moves.Opener], roles: Sequence[Role], seconds: float
    ) -> Iterator[tuple[Key, Judged]]:
        engine = self._engine
        raws: list[bytes] = []
        for opener in mailboxes:
            try:
                with opener() as mailbox:
                    raws += mailbox.unread(roles, time.time() - seconds, MAX_UNREAD)
            except StoreUnavailable:
                raise
            except NbfilterdError as fault:  # one mailbox must not keep the others from their turn
                log.warning("second-look-failed", user=user, cause=fault)
        if not raws:
            return
        models = engine.models.current(user)
        profiles = {user: engine.profile(user, models, self._lookups.catch_up(engine.store))}
        mails = pipeline.verified([Mail(raw, (user,)) for raw in raws], engine.config.senders)
        judged = pipeline.judge(pipeline.read(mails, models.tokenizer), profiles, engine.config.scoring)
        yield from ((key_of(raw), each[user]) for raw, each in zip(raws, judged, strict=True))
