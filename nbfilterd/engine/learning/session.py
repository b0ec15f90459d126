"""The lessons of one transaction: which of them count, and writing them together with the change that they make."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from sqlalchemy import Connection

from nbfilterd.common.domain import Label, Origin, Outcome, Verdict
from nbfilterd.config.scoring import Scoring
from nbfilterd.engine.judging.pipeline import judge_tokens
from nbfilterd.engine.learning.prepared import Prepared
from nbfilterd.engine.models.cache import UserModels
from nbfilterd.model.learner import Learner
from nbfilterd.model.model import Change, Layers
from nbfilterd.model.trainer import WINDOW, Example
from nbfilterd.store import activity, changes, clock, history, lessons
from nbfilterd.store.lessons import Lesson


class Taught(NamedTuple):
    """A change to a model, to be told of once it is committed. No label means a forgotten lesson."""

    user: str
    identity: bytes
    outcome: Outcome
    label: Label | None = None
    origin: Origin | None = None
    correction: str | None = None  # the kind of mistake that it showed


class Session:
    """Teaches one model, whose lock the connection holds. Nothing is written before `finish`.

    With `also`, a session on the shared model, corrections are repeated there in this user's name.
    """

    def __init__(
        self, connection: Connection, user: str, view: UserModels, scoring: Scoring, also: "Session | None" = None
    ) -> None:
        self._scoring = scoring
        self.connection, self.user, self.view, self.also = connection, user, view, also
        self.taught: list[Taught] = []
        self._stored: dict[bytes, Lesson | None] = {}
        self._lessons: dict[bytes, Lesson | None] = {}
        self._withdrawn: dict[bytes, Label] = {}
        self._examples: dict[bytes, Example] = {}
        self._new_excerpts: dict[bytes, bytes] = {}
        self._replaced: list[Lesson] = []
        self._last_learned_at = clock.now(connection)
        self._logged: tuple[Change, list[changes.LogRow]]

    def recall(self, identities: Iterable[bytes]) -> None:
        """Look up many messages at once, ahead of learning them."""
        if unknown := [identity for identity in identities if identity not in self._stored]:
            found = dict.fromkeys(unknown) | lessons.find(self.connection, self.user, unknown)
            self._stored |= found
            self._lessons |= found
            self._withdrawn |= history.withdrawn_labels(self.connection, self.user, unknown)

    def lesson(self, identity: bytes) -> Lesson | None:
        self.recall([identity])
        return self._lessons[identity]

    def learn(
        self,
        message: Prepared,
        label: Label,
        origin: Origin,
        overruled: Verdict | None = None,
        teacher: str | None = None,
    ) -> Outcome:
        """`overruled` is the verdict that the filter had given, if that is known."""
        if self.also is not None and origin is Origin.CORRECTION:
            self.also.learn(message, label, origin, teacher=self.user)
        identity, known = message.identity, self.lesson(message.identity)
        outcome = foresee(known, self._withdrawn.get(identity), label, origin)
        is_promoted = outcome is Outcome.KNOWN and known is not None and origin.strength > known.origin.strength
        # A correction is stepped further than other lessons, which matters where the message is still misjudged.
        is_insisted = is_promoted and origin is Origin.CORRECTION and self._is_misjudged(message, label)
        if outcome in (Outcome.LEARNED, Outcome.RELABELLED) or is_insisted:
            if known is not None:
                self._take_out(known)
                self._replaced.append(known)
            example = Example(message.tokens_for(self.view.edition), label, origin)
            self._learner.learn(example)
            self._last_learned_at += 1e-6  # a rebuild keeps this order
            self._lessons[identity] = Lesson(identity, label, origin, self._last_learned_at, teacher, None)
            self._examples[identity], self._new_excerpts[identity] = example, message.packed_excerpt
            is_mistake = overruled is not None and overruled.value != label.value
            correction = activity.correction_kind(label, overruled) if overruled and is_mistake else None
            self.taught.append(Taught(self.user, identity, outcome, label, origin, correction))
        elif is_promoted and known is not None:
            self._lessons[identity] = known._replace(origin=origin)
        return outcome

    def forget(self, identity: bytes) -> Outcome:
        if self.also is not None and (repeated := self.also.lesson(identity)) and repeated.teacher == self.user:
            self.also.forget(identity)
        known = self.lesson(identity)
        if known is None:
            return Outcome.UNKNOWN
        self._take_out(known)
        self._lessons[identity] = None
        self.taught.append(Taught(self.user, identity, Outcome.FORGOTTEN))
        return Outcome.FORGOTTEN

    def finish(self) -> None:
        """Write it all."""
        connection, user = self.connection, self.user
        kept = [self._with_coefficient(lesson) for lesson in self._lessons.values() if lesson is not None]
        new, old = [], []
        for lesson in kept:
            if lesson.identity in self._new_excerpts:
                new.append((lesson, self._new_excerpts[lesson.identity]))
            elif lesson != self._stored[lesson.identity]:
                old.append(lesson)
        lessons.save(connection, user, new)
        lessons.revise(connection, user, old)
        history.note_replaced(connection, user, self._replaced)
        forgotten = {taught.identity for taught in self.taught if self._lessons[taught.identity] is None}
        lessons.remove(connection, user, forgotten)
        activity.add(connection, Counter((user, taught.correction) for taught in self.taught if taught.correction))
        if self.taught:
            change = self._learner.change()
            self._logged = change, [changes.append(connection, user, self.view.top.position, change)]

    def view_after(self) -> UserModels:
        """With what `finish` wrote. Adding that up can wait until the lessons are safe and the lock is free."""
        held = self.view.top.plus(*self._logged)
        return self.view._replace(own=held) if self.view.own else self.view._replace(shared=held)

    @cached_property
    def _learner(self) -> Learner:
        recent = lessons.recent_in_margin(self.connection, self.user, WINDOW)
        self.recall(lesson.identity for lesson in recent)
        self._load_examples(recent)
        layers = Layers(self.view.shared.model, self.view.own.model if self.view.own else None)
        return Learner(layers, [self._examples[lesson.identity] for lesson in recent])

    def _is_misjudged(self, message: Prepared, label: Label) -> bool:
        judgement = judge_tokens(message.tokens_for(self.view.edition), self.view.layers, self._scoring)
        return judgement.is_judged and judgement.verdict.value != label.value

    def _load_examples(self, stored: list[Lesson]) -> None:
        missing = [lesson for lesson in stored if lesson.identity not in self._examples]
        for lesson, packed in lessons.with_excerpts(self.connection, self.user, missing):
            tokens = self.view.edition.recent_tokens_of(packed)
            self._examples[lesson.identity] = Example(tokens, lesson.label, lesson.origin, lesson.coefficient)

    def _take_out(self, lesson: Lesson) -> None:
        learner = self._learner
        self._load_examples([lesson])
        learner.remove(self._examples.pop(lesson.identity))

    def _with_coefficient(self, lesson: Lesson) -> Lesson:
        example = self._examples.get(lesson.identity)
        return lesson if example is None else lesson._replace(coefficient=example.coefficient)


def foresee(known: Lesson | None, withdrawn: Label | None, label: Label, origin: Origin) -> Outcome:
    """What a lesson comes to, given the model's present lesson on that message and any that was undone or expired."""
    if known is not None and known.label is label:
        return Outcome.KNOWN
    if known is not None and known.origin.strength > origin.strength:
        return Outcome.OUTRANKED
    if withdrawn is label and origin is not Origin.CORRECTION:
        return Outcome.WITHDRAWN
    return Outcome.LEARNED if known is None else Outcome.RELABELLED
