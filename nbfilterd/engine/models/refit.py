"""Work models out from their lessons: with the coefficients as stored, or fitted anew. None of it needs a lock."""

import io
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import IO

import numpy as np
from sqlalchemy import Connection

from nbfilterd.common.batches import batches
from nbfilterd.common.domain import SHARED, Label
from nbfilterd.common.parallel import Mapper
from nbfilterd.engine.models.cache import StoreTokenizer
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.model.learner import Learner
from nbfilterd.model.model import Change, Layers, Model, combine, counted
from nbfilterd.model.tally import Tally
from nbfilterd.model.trainer import WINDOW, Example
from nbfilterd.store import changes, clock, history, lessons, payload, reputation, settings
from nbfilterd.store.lessons import Lesson, LessonKey
from nbfilterd.tokens.tokens import Tokens

_LESSONS_IN_MEMORY = 1000


def sum_of_lessons(
    connection: Connection, user: str, tokenizer: StoreTokenizer, mapper: Mapper
) -> tuple[Change, list[Lesson]]:
    """What the model should be, and the lessons that are too damaged to be part of it."""
    model, damaged = Model(), []
    for batch in _tokenized(connection, lessons.in_model(connection, user), tokenizer, mapper):
        damaged += [lesson for lesson, tokens in batch if tokens is None]
        examples = [Example(tokens, it.label, it.origin, it.coefficient_in(user)) for it, tokens in batch if tokens]
        for label in Label:
            model = model.plus(counted([example.tokens for example in examples if example.label is label], label))
        if stepped := [example for example in examples if example.coefficient]:
            shares = [example.share().astype(np.int64) for example in stepped]
            model = model.plus(Change(weights=Tally.summing([example.tokens.features for example in stepped], shares)))
    return model.total(), damaged


@dataclass
class _Fit:
    """One model, fitted to its lessons as they were when its log ended in `stamp`."""

    stamp: int | None = None
    lessons: dict[LessonKey, Lesson] = field(default_factory=dict)  # as stored, oldest first
    coefficients: dict[LessonKey, int] = field(default_factory=dict)
    damaged: set[LessonKey] = field(default_factory=set)
    start: int = 0  # of its payload in the spool
    size: int = 0


class Refit:
    """Learns models' lessons again in their order, follows what is taught meanwhile, and then takes their place.

    `names` are the models to fit; none means all. `shared` lies under users' models, unless it is fitted too.
    The fitted models wait in `spool`, as a site's may not all fit in memory.
    """

    def __init__(
        self, tokenizer: StoreTokenizer, names: Collection[str], shared: Model, mapper: Mapper, spool: IO[bytes]
    ) -> None:
        self._tokenizer, self._shared, self._mapper, self._spool = tokenizer, shared, mapper, spool
        self._fits = {name: _Fit() for name in names}
        self._is_of_all = not names
        self._seen: Connection | None = None
        self._began_at = 0.0

    def follow(self, connection: Connection) -> int:
        """Catch up with what this transaction sees, and say how many lessons that took.

        The transaction must stay open until the next call has ended: a lesson that is deleted meanwhile is taken out
        of the fit by the excerpt that it still shows.
        """
        stamps, undone = changes.stamps(connection), set()
        if self._seen is None:
            self._began_at = clock.now(connection) - clock.GRAIN_SECONDS
        else:  # an undo can bring a lesson's label and time back, with another excerpt
            undone = history.withdrawn_since(connection, self._began_at)
            undone -= history.withdrawn_since(self._seen, self._began_at)
        if self._is_of_all:
            found = [SHARED, *stamps, *(() if self._seen else lessons.sizes(connection))]
            self._fits = {name: _Fit() for name in found} | self._fits
        moved = 0
        for name, fit in sorted(self._fits.items()):  # the shared model first
            if fit.stamp != (stamp := stamps.get(name, changes.START.stamp)):
                moved += self._follow(connection, name, fit, {(user, identity) for user, identity, _ in undone})
                fit.stamp = stamp
        self._seen = connection
        return moved

    def write(self, connection: Connection) -> dict[str, int]:
        """In the transaction that was followed last. Drops damaged lessons, and returns each model's bytes."""
        settings.put(connection, settings.TOKENIZER, self._tokenizer.text)
        for name, fit in self._fits.items():
            stepped = {
                key: fit.coefficients.get(key)
                for key, lesson in fit.lessons.items()
                if lesson.coefficient_in(name) != fit.coefficients.get(key)
            }
            lessons.set_coefficients(connection, name, stepped)
            damaged = [fit.lessons[key] for key in fit.damaged]
            lessons.remove(connection, damaged)
            reputation.remove(connection, damaged)
            if fit.size or fit.stamp:
                changes.start_over(connection, name, self._total(fit))
        return {name: fit.size for name, fit in self._fits.items()}

    def _follow(self, connection: Connection, name: str, fit: _Fit, undone: set[LessonKey]) -> int:
        before, fit.lessons = fit.lessons, {lesson.key: lesson for lesson in lessons.in_model(connection, name)}
        kept = {
            key
            for key, old in before.items()
            if (new := fit.lessons.get(key)) and (new.learned_at, new.label) == (old.learned_at, old.label)
        } - undone
        gone = [lesson for key, lesson in before.items() if key not in kept and key not in fit.damaged]
        added = [lesson for key, lesson in fit.lessons.items() if key not in kept]
        fit.damaged &= kept
        if not gone and not added:
            return 0
        total = self._total(fit)
        in_margin = [lesson for key, lesson in before.items() if key in fit.coefficients]
        recent = dict(self._examples(self._seen, in_margin[-WINDOW:], name, fit))
        model = Model().plus(total)
        learner = Learner(Layers(model) if name == SHARED else Layers(self._shared, model), recent.values())
        for key, example in self._examples(self._seen, gone, name, fit):
            learner.remove(recent.pop(key, example))
            fit.coefficients.pop(key, None)
        for batch in batches(self._examples(connection, added, name, fit), _LESSONS_IN_MEMORY):
            for _, example in batch:
                learner.learn(example)
            recent = self._settle(fit, recent | dict(batch), learner)
        self._settle(fit, recent, learner)
        self._keep(name, fit, combine([total, learner.change()]))
        return len(gone) + len(added)

    def _examples(
        self, connection: Connection | None, wanted: list[Lesson], name: str, fit: _Fit
    ) -> Iterator[tuple[LessonKey, Example]]:
        for batch in _tokenized(connection, wanted, self._tokenizer, self._mapper) if connection else ():
            for lesson, tokens in batch:
                if tokens is None:
                    fit.damaged.add(lesson.key)
                else:
                    coefficient = fit.coefficients.get(lesson.key)
                    yield lesson.key, Example(tokens, lesson.label, lesson.origin_in(name), coefficient)

    @staticmethod
    def _settle(fit: _Fit, examples: dict[LessonKey, Example], learner: Learner) -> dict[LessonKey, Example]:
        """Note their coefficients, and return those that may yet be stepped."""
        fit.coefficients |= {key: it.coefficient for key, it in examples.items() if it.coefficient is not None}
        recent = set(learner.trainer.recent)
        return {key: example for key, example in examples.items() if example in recent}

    def _keep(self, name: str, fit: _Fit, total: Change) -> None:
        fit.start = self._spool.seek(0, io.SEEK_END)
        fit.size = sum(map(self._spool.write, payload.pieces(total)))
        if name == SHARED:
            model = Model().plus(total)
            self._shared = replace(model, dense=model.dense_weights())

    def _total(self, fit: _Fit) -> Change:
        self._spool.seek(fit.start)
        return payload.decode(self._spool.read(fit.size)) if fit.size else Change()


def _tokenized(
    connection: Connection, wanted: Sequence[Lesson], tokenizer: StoreTokenizer, mapper: Mapper
) -> Iterator[list[tuple[Lesson, Tokens | None]]]:
    excerpts = (packed for _, packed in lessons.with_excerpts(connection, wanted))
    return batches(zip(wanted, mapper(partial(_tokens, tokenizer), excerpts), strict=True), _LESSONS_IN_MEMORY)


def _tokens(tokenizer: StoreTokenizer, packed_excerpts: list[bytes]) -> list[Tokens | None]:
    """None for a damaged excerpt."""
    excerpts = list(map(_unpacked, packed_excerpts))
    tokenized = iter(tokenizer.tokenize_all(filter(None, excerpts)))
    return [None if excerpt is None else next(tokenized) for excerpt in excerpts]


def _unpacked(packed_excerpt: bytes) -> Excerpt | None:
    try:
        return Excerpt.unpack(packed_excerpt)
    except ValueError:
        return None
