"""One user's lessons in one transaction: which of them count, which models each feeds, and writing it all together."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import dropwhile
from typing import NamedTuple

from sqlalchemy import Connection

from nbfilterd.common import log
from nbfilterd.common.domain import SHARED, Judgement, Label, Origin, Outcome, Verdict
from nbfilterd.config import Config
from nbfilterd.engine.judging.pipeline import judge_tokens
from nbfilterd.engine.learning.cutoffs import calibrate
from nbfilterd.engine.learning.prepared import Prepared
from nbfilterd.engine.learning.reporting import note_reports
from nbfilterd.engine.learning.routing import differs_from_site, opinion, weighed
from nbfilterd.engine.learning.standing import Standing
from nbfilterd.engine.learning.writer import ModelWriter
from nbfilterd.engine.models.cache import UserModels
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.model.model import Layers
from nbfilterd.scoring.sketch import sketch_of
from nbfilterd.senders.sender import identify
from nbfilterd.store import answers, clock, history, lessons, reputation, waves
from nbfilterd.store.lessons import Lesson, LessonKey
from nbfilterd.store.waves import Report
from nbfilterd.tokens.tokens import Tokens


class Taught(NamedTuple):
    """A change to a user's lessons, to be told of once it is committed. No label means a forgotten lesson."""

    user: str
    identity: bytes
    outcome: Outcome
    label: Label | None = None
    origin: Origin | None = None
    correction: str | None = None  # the kind of mistake that it showed


class Session:
    """The connection holds the locks of the user's model and the shared one. Nothing is written before `finish`."""

    def __init__(self, connection: Connection, user: str, models: UserModels, config: Config) -> None:
        self.connection, self.user, self.models, self.config = connection, user, models, config
        self.writers = {name: ModelWriter(connection, name, models) for name in (SHARED, user)}
        self.taught: list[Taught] = []
        self._stored: dict[bytes, Lesson | None] = {}
        self._lessons: dict[bytes, Lesson | None] = {}
        self._withdrawn: dict[bytes, Label] = {}
        self._taught_by_others: set[tuple[bytes, Label]] = set()
        self._learned: dict[bytes, Prepared] = {}
        self._verdicts: dict[bytes, Verdict] = {}
        self._replaced: list[Lesson] = []
        self._corrections: dict[bytes, Prepared] = {}
        self._last_learned_at = clock.now(connection)

    @cached_property
    def standing(self) -> Standing:
        return Standing(self.connection, self.user, self.models.shared.model)

    def recall(self, identities: Iterable[bytes]) -> None:
        """Look up many messages at once, ahead of learning them."""
        if unknown := [identity for identity in identities if identity not in self._stored]:
            found = dict.fromkeys(unknown) | lessons.find(self.connection, self.user, unknown)
            self._stored |= found
            self._lessons |= found
            self._withdrawn |= history.withdrawn_labels(self.connection, self.user, unknown)
            shared = lessons.find_shared(self.connection, unknown) if self.user != SHARED else []
            self._taught_by_others |= {(each.identity, each.label) for each in shared if each.user != self.user}

    def lesson(self, identity: bytes) -> Lesson | None:
        self.recall([identity])
        return self._lessons[identity]

    def is_taught_by_another(self, identity: bytes, label: Label) -> bool:
        self.recall([identity])
        return (identity, label) in self._taught_by_others

    def learn(self, message: Prepared, label: Label, origin: Origin, overruled: Verdict | None = None) -> Outcome:
        """`overruled` is the verdict that the filter had given, if that is known."""
        message = message.fitted(self.models.tokenizer)
        identity, known = message.identity, self.lesson(message.identity)
        outcome = foresee(known, self._withdrawn.get(identity), label, origin)
        is_promoted = outcome is Outcome.KNOWN and known is not None and origin.strength > known.origin.strength
        # A correction does more than other lessons, which matters where the message is still misjudged.
        is_insisted = outcome is Outcome.KNOWN and origin is Origin.CORRECTION and self._can_insist(message, known)
        if outcome in (Outcome.LEARNED, Outcome.RELABELLED) or is_insisted:
            if known is not None:
                self._take_out(known)
                self._replaced.append(known)
            self._last_learned_at += 1e-6  # a rebuild keeps this order
            self._learned[identity] = message
            lesson = Lesson(self.user, identity, label, origin, self._last_learned_at)
            self._lessons[identity] = self._route(lesson, message.tokens)
            correction = self._new_mistake(identity, known, label, overruled)
            self.taught.append(Taught(self.user, identity, outcome, label, origin, correction))
        elif is_promoted and known is not None:
            self._lessons[identity] = known._replace(origin=origin)
        if origin is Origin.CORRECTION and (self._lessons[identity] != known or self.user == SHARED):
            self._corrections[identity] = message
        if overruled and self._lessons[identity] != known:
            self._verdicts.setdefault(identity, overruled)
        return outcome

    def forget(self, identity: bytes) -> Outcome:
        known = self.lesson(identity)
        if known is None:
            return Outcome.UNKNOWN
        self._take_out(known)
        self._lessons[identity] = None
        self.taught.append(Taught(self.user, identity, Outcome.FORGOTTEN))
        return Outcome.FORGOTTEN

    def take_back(self, identity: bytes, earlier: Lesson | None) -> None:
        """Put the label that a lesson replaced in its place, if there was one."""
        if earlier is None or (known := self.lesson(identity)) is None:
            self.forget(identity)
            return
        self._take_out(known)
        self._put_in(earlier, self._tokens_of(known))
        history.rewind(self.connection, [earlier])
        self.taught.append(Taught(self.user, identity, Outcome.RELABELLED, earlier.label, earlier.origin))

    def unshare(self, identity: bytes) -> None:
        """Move a lesson from the shared model into the user's own."""
        if (lesson := self.lesson(identity)) and lesson.in_shared:
            tokens = self.writers[SHARED].remove(lesson)
            if not lesson.in_own:
                self.writers[self.user].add(lesson, tokens)
            self._lessons[identity] = lesson._replace(in_own=True, in_shared=False, shared_coefficient=None)

    def finish(self) -> None:
        """Write it all."""
        stored: dict[LessonKey, Lesson] = {each.key: each for each in self._stored.values() if each}
        rows = {each.key: each for each in self._lessons.values() if each}
        gone = [lesson for key, lesson in stored.items() if key not in rows]
        for writer in self.changed_writers():
            for lesson, coefficient in writer.coefficients():
                row = rows.get(lesson.key) or stored.setdefault(lesson.key, lesson)
                rows[lesson.key] = row.with_coefficient(writer.name, coefficient)
            writer.log()
        new = {(self.user, identity): message for identity, message in self._learned.items()}
        saved = [(row, new[key]) for key, row in rows.items() if key in new]
        revised = [row for key, row in rows.items() if key not in new and row != stored[key]]
        lessons.save(self.connection, [(row, message.packed_excerpt) for row, message in saved])
        lessons.revise(self.connection, revised)
        reputation.put(self.connection, [(row, message.sender_keys) for row, message in saved])
        reputation.revise(self.connection, [row for row in revised if row.user == self.user])
        reputation.remove(self.connection, gone)
        history.note_replaced(self.connection, self._replaced)
        lessons.remove(self.connection, gone)
        if self.writers[SHARED].is_changed:
            calibrate(self.connection)
        waves.remove(self.connection, self.user, {each.identity for each in self.taught})
        note_reports(self.connection, list(self._reports()))
        answers.note_verdicts(self.connection, self.user, self._verdicts)

    def changed_writers(self) -> list[ModelWriter]:
        return [writer for writer in self.writers.values() if writer.is_changed]

    def _new_mistake(self, identity: bytes, known: Lesson | None, label: Label, verdict: Verdict | None) -> str | None:
        """Its kind. Answering again, after an undo or a change of mind, shows no second one."""
        if verdict is None or verdict.value == label.value:
            return None
        had_agreed = known is not None and known.label.value == verdict.value
        is_new = had_agreed or not answers.is_answered(self.connection, self.user, identity)
        return answers.mistake_kind(label, verdict) if is_new else None

    def _reports(self) -> Iterator[Report]:
        """Only those whom the site hears can start a wave. Anybody can say that they want its mail."""
        shared = self.models.shared.model
        if min(shared.spam, shared.ham) < self.config.scoring.min_lessons:
            return
        for identity, message in self._corrections.items():
            if (lesson := self._lessons[identity]) is None:
                continue
            is_trusted = self.user == SHARED or self.config.users.is_trusted(self.user)
            is_heard = is_trusted or (self.config.users.share and not self.standing.is_at_odds)
            if lesson.label is Label.HAM or is_heard:
                sender = identify(Excerpt.unpack(message.packed_excerpt), self.config)
                if sketch := sketch_of(message.tokens, sender.is_own):
                    yield Report(identity, self.user, lesson.label, self._last_learned_at, sketch)

    def _route(self, lesson: Lesson, tokens: Tokens) -> Lesson:
        """Feed the shared model if the user is heard there, and their own only where they differ from the site."""
        users, is_correction = self.config.users, lesson.origin is Origin.CORRECTION
        if self.user == SHARED:
            return self._put_in(lesson._replace(in_shared=True, is_trusted=True), tokens)
        if not users.may_share(self.user, lesson.origin):
            return self._put_in(lesson._replace(in_own=True), tokens)
        before = self._judge_by_site(tokens, is_current=is_correction)
        is_trusted = users.is_trusted(self.user)
        lesson = weighed(lesson, before, self.models.shared.model, is_trusted)
        is_heard = is_trusted or self._is_heard(lesson)
        is_repeat = self.is_taught_by_another(lesson.identity, lesson.label) and not is_trusted
        lesson = self._put_in(lesson._replace(in_shared=is_heard and not is_repeat), tokens)
        if is_correction and is_heard:
            is_own = differs_from_site(lesson.label, before, self._judge_by_site(tokens, is_current=True))
        else:
            is_own = lesson.origin is Origin.TRAINED or not is_heard
        if is_own:
            self.writers[self.user].add(lesson, tokens)
        return lesson._replace(in_own=is_own)

    def _is_heard(self, lesson: Lesson) -> bool:
        """When a user turns out to be at odds with the site, what they have lately taught it becomes their own."""
        standing, was_at_odds = self.standing, self.standing.is_at_odds
        standing.note(lesson)
        if standing.is_at_odds and not was_at_odds:
            log.warning("user-at-odds", user=self.user, effect="their lessons count only for themselves")
            for claim in dropwhile(lambda claim: not claim.is_contrary, standing.claims):
                if claim is not lesson:
                    self.unshare(claim.identity)
        return standing.admit(lesson)

    def _judge_by_site(self, tokens: Tokens, is_current: bool) -> Judgement:
        """Counting in this session's lessons is too slow for a whole folder."""
        layers = self.writers[SHARED].preview() if is_current else Layers(self.models.shared.model)
        return opinion(tokens, layers, self.config)

    def _can_insist(self, message: Prepared, known: Lesson | None) -> bool:
        if known is None or (known.origin is Origin.CORRECTION and (known.in_own or self.user == SHARED)):
            return False
        judgement = judge_tokens(message.tokens, self.models.layers, self.config.scoring)
        return judgement.is_judged and judgement.verdict.value != known.label.value

    def _put_in(self, lesson: Lesson, tokens: Tokens) -> Lesson:
        for model in lesson.models:
            self.writers[model].add(lesson, tokens)
        self._lessons[lesson.identity] = lesson
        return lesson

    def _take_out(self, lesson: Lesson) -> None:
        for model in lesson.models:
            self.writers[model].remove(lesson)

    def _tokens_of(self, stored: Lesson) -> Tokens:
        ((_, packed),) = lessons.with_excerpts(self.connection, [stored])
        return self.models.tokenizer.tokens_of(packed)


def foresee(known: Lesson | None, withdrawn: Label | None, label: Label, origin: Origin) -> Outcome:
    """What a lesson comes to, given the model's present lesson on that message and any that was undone or expired."""
    if known is not None and known.label is label:
        return Outcome.KNOWN
    if known is not None and known.origin.strength > origin.strength:
        return Outcome.OUTRANKED
    if withdrawn is label and origin is not Origin.CORRECTION:
        return Outcome.WITHDRAWN
    return Outcome.LEARNED if known is None else Outcome.RELABELLED
