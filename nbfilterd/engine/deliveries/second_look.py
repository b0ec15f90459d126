"""Look again at mail that nobody has read yet: pull a wave's copies, and settle Unsure mail once the model can.

This only asks for moves. They reach no copy that its user has read, flagged or moved, and they teach nothing.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import DAY, SHARED, Judgement, NbfilterdError, Reason, Role, StoreUnavailable, Verdict
from nbfilterd.engine.core import Engine
from nbfilterd.engine.deliveries import moves
from nbfilterd.engine.judging import pipeline
from nbfilterd.engine.judging.facts import Facts
from nbfilterd.engine.judging.lookups import LoadedLookups, StoredLookups
from nbfilterd.engine.judging.pipeline import Judged, Mail
from nbfilterd.engine.judging.rules.waves import wave_of
from nbfilterd.engine.judging.waves import WAVE_SECONDS, Waves, running_waves
from nbfilterd.engine.placements.rule import key_of
from nbfilterd.mail.reader import read_excerpts
from nbfilterd.scoring.sketch import sketch_of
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
    """It keeps the lookup tables in memory, as it judges many messages. Its calls block, and are thread-safe."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._lookups, self._catching_up = engine, LoadedLookups(), threading.Lock()
        self._known: tuple[object, Waves] = object(), Waves([])

    def waves(self) -> set[str]:
        """Those that are running. The copies of any that has been undone are sent back."""
        with self._engine.store.reading() as connection:
            have_pulled = waves.with_pulled_copies(connection)
        running = self._running().by_name
        for name in have_pulled - running.keys():
            with self._engine.store.writing() as connection:
                # None is left if the wave has just ended with age, or another daemon came first.
                for copy in (theirs := waves.release(connection, name)):
                    moves.ask(connection, copy.user, [copy.identity], Role.SPAM, Mover.FILTER, back_to=copy.seen_at)
            log.info("wave-undone", wave=name, messages=len(theirs))
        return {name for name, wave in running.items() if wave.reported_at > time.time() - WAVE_SECONDS}

    def news(self) -> object:
        """A value that changes with every lesson, sender rule and wave."""
        with self._engine.store.reading() as connection:
            return lookups.last_position(connection)

    def recipients(self, seconds: float) -> list[str]:
        """Those who have had mail in the last so many seconds, the latest first."""
        return self._users(seconds, only_unsure=False)

    def users_with_unsure_mail(self) -> list[str]:
        return self._users(UNSURE_SECONDS, only_unsure=True)

    def pull_waves(self, seconds: float, user: str, mailboxes: Sequence[moves.Opener]) -> bool:
        """Of the mail of the last so many seconds. Tells whether a move was asked for."""
        began = time.time()
        alike = self._like_a_wave(_unread(user, mailboxes, (Role.INBOX, Role.UNSURE), seconds))
        found = {
            key.identity: wave.name
            for key, (judgement, facts) in self._judged(user, alike)
            if judgement.reason is Reason.WAVE and (wave := wave_of(facts))
        }
        if found:
            with self._engine.store.writing() as connection:
                waves.note_pulled(connection, [Pulled(each, user, name, began) for each, name in found.items()])
                moves.ask(connection, user, found, Role.SPAM, Mover.FILTER)
            metrics.MOVED_LATER.labels("wave").inc(len(found))
            log.info("wave-pulled", user=user, messages=len(found), wave=" ".join(sorted(set(found.values()))))
        return bool(found)

    def settle_unsure(self, user: str, mailboxes: Sequence[moves.Opener]) -> bool:
        """Tells whether a move was asked for. A wave's copies are left to `pull_waves`, which can give them back."""
        judged = dict(self._judged(user, _unread(user, mailboxes, (Role.UNSURE,), UNSURE_SECONDS)))
        settled = {key: judgement for key, (judgement, facts) in judged.items() if _is_settled(judgement, facts)}
        if not settled:
            return False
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
        return bool(ours)

    def _users(self, seconds: float, only_unsure: bool) -> list[str]:
        with self._engine.store.reading() as connection:
            terms = connection, clock.ago(connection, seconds), only_unsure
            return list(dict.fromkeys([*deliveries.users_since(*terms), *placements.users_since(*terms)]))

    def _running(self) -> Waves:
        if (news := self.news()) != self._known[0]:
            self._known = news, running_waves(StoredLookups(self._engine.store))
        return self._known[1]

    def _like_a_wave(self, raws: list[bytes]) -> list[bytes]:
        """Whoever sent them. So all the other mail is not scored, and costs no question to the DNS."""
        if not raws:
            return []
        models, running, now = self._engine.models, self._known[1], time.time()
        tokenized = (models.loaded(SHARED) or models.current(SHARED)).tokenizer.tokenize_all(read_excerpts(raws))
        return [
            raw
            for raw, tokens in zip(raws, tokenized, strict=True)
            if any(running.matching(sketch_of(tokens, is_internal), now) for is_internal in (False, True))
        ]

    def _judged(self, user: str, raws: list[bytes]) -> Iterator[tuple[Key, Judged]]:
        if not raws:
            return
        engine = self._engine
        models = engine.models.current(user)
        with self._catching_up:
            profiles = {user: engine.profile(user, models, self._lookups.catch_up(engine.store))}
        mails = pipeline.verified([Mail(raw, (user,)) for raw in raws], engine.config.senders)
        judged = pipeline.judge(pipeline.read(mails, models.tokenizer), profiles, engine.config.scoring)
        yield from ((key_of(raw), each[user]) for raw, each in zip(raws, judged, strict=True))


def _unread(user: str, mailboxes: Sequence[moves.Opener], roles: Sequence[Role], seconds: float) -> list[bytes]:
    raws: list[bytes] = []
    for opener in mailboxes:
        try:
            with opener() as mailbox:
                raws += mailbox.unread(roles, time.time() - seconds, MAX_UNREAD)
        except StoreUnavailable:
            raise
        except NbfilterdError as fault:  # one mailbox must not keep the others from their turn
            log.warning("second-look-failed", user=user, cause=fault)
    return raws


def _is_settled(judgement: Judgement, facts: Facts) -> bool:
    """Each look is another chance for good mail to cross the spam cutoff, so it must be well past it."""
    if judgement.verdict is Verdict.SPAM and judgement.reason is Reason.SCORE:
        return judgement.score >= (1 + facts.cutoffs.spam) / 2
    return judgement.verdict in _DESTINATIONS and judgement.reason is not Reason.WAVE
