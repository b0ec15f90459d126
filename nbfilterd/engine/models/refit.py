"""Work a model out from its lessons: with their coefficients as stored, or fitted anew."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from sqlalchemy import Connection

from nbfilterd.common.batches import batches
from nbfilterd.common.domain import SHARED, Label
from nbfilterd.common.parallel import Mapper
from nbfilterd.engine.models.cache import StoreTokenizer
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.model.learner import Learner
from nbfilterd.model.model import Change, Layers, Model, counted
from nbfilterd.model.tally import Tally
from nbfilterd.model.trainer import Example
from nbfilterd.store import changes, lessons
from nbfilterd.store.lessons import Lesson
from nbfilterd.tokens.tokens import Tokens

_LESSONS_IN_MEMORY = 1000


def sum_of_lessons(
    connection: Connection, user: str, edition: StoreTokenizer, mapper: Mapper
) -> tuple[Change, list[Lesson]]:
    """What the model should be, and the lessons that are too damaged to be part of it."""
    model, damaged = Model(), []
    weights = model.dense_weights()
    for batch in _tokenized(connection, user, edition, mapper):
        damaged += [lesson for lesson, tokens in batch if tokens is None]
        examples = [Example(tokens, it.label, it.origin, it.coefficient_in(user)) for it, tokens in batch if tokens]
        for label in Label:
            model = model.plus(counted([example.tokens for example in examples if example.label is label], label))
        for example in examples:
            if example.coefficient:
                np.add.at(weights, example.tokens.features, example.share())
    return model.total()._replace(weights=Tally.of_dense(weights)), damaged


def refit(connection: Connection, user: str, edition: StoreTokenizer, shared: Model, mapper: Mapper) -> Model:
    """Learn the user's lessons again in their order, and store the result in place of the model.

    A damaged lesson is dropped. `shared` lies under a user's model, and is not used for the shared model itself.
    """
    learner = Learner(None if user == SHARED else Layers(shared, Model()))
    unsettled: list[tuple[Lesson, Example]] = []
    for batch in _tokenized(connection, user, edition, mapper):
        lessons.remove(connection, [lesson for lesson, tokens in batch if tokens is None])
        for lesson, tokens in batch:
            if tokens is not None:
                unsettled.append((lesson, Example(tokens, lesson.label, lesson.origin_in(user))))
                learner.learn(unsettled[-1][1])
        revised = [(it.with_coefficient(user, example.coefficient), it, example) for it, example in unsettled]
        lessons.revise(connection, [after for after, before, _ in revised if after != before])
        unsettled = [(after, example) for after, _, example in revised if example in learner.trainer.recent]
    model = Model().plus(learner.change())
    changes.start_over(connection, user, model.total())
    return model


def _tokenized(
    connection: Connection, user: str, edition: StoreTokenizer, mapper: Mapper
) -> Iterator[list[tuple[Lesson, Tokens | None]]]:
    oldest_first = lessons.in_model(connection, user)
    excerpts = (packed for _, packed in lessons.with_excerpts(connection, oldest_first))
    return batches(zip(oldest_first, mapper(partial(_tokens, edition), excerpts), strict=True), _LESSONS_IN_MEMORY)


def _tokens(edition: StoreTokenizer, packed_excerpts: list[bytes]) -> list[Tokens | None]:
    """None for a damaged excerpt."""
    excerpts = list(map(_unpacked, packed_excerpts))
    tokenized = iter(edition.tokenizer.tokenize_all(filter(None, excerpts)))
    return [None if excerpt is None else next(tokenized) for excerpt in excerpts]


def _unpacked(packed_excerpt: bytes) -> Excerpt | None:
    try:
        return Excerpt.unpack(packed_excerpt)
    except ValueError:
        return None
