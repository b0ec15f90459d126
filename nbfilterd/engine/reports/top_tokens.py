"""A model's most telling words, by log-likelihood ratio. They are text from mail: escape them before showing them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial

import numpy as np
from msgspec import Struct
from sqlalchemy import Connection

from nbfilterd.common.batches import batches
from nbfilterd.common.domain import SHARED, Label
from nbfilterd.config.scoring import Scoring
from nbfilterd.engine.core import Engine
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.model.model import Layers, Model, counted
from nbfilterd.scoring.textbook.lexicon import lexicon_of
from nbfilterd.scoring.textbook.naive_bayes import Words, log_likelihoods
from nbfilterd.store import lessons
from nbfilterd.tokens.tokenizer import Tokenizer

MIN_SHARE = 0.005
"""A word of mail is listed only if this share of its class's lessons hold it.

That keeps out what one message repeats, and a few hundred lessons spell all the rest, however large the store.
"""

MAX_USER_LESSONS = 3000
"""A user's list is of their newest lessons."""

Speller = Callable[[Label, list[int]], Mapping[int, str]]


class TopToken(Struct, frozen=True):
    token: str
    log_ratio: float  # of P(token | spam) to P(token | ham), as the multinomial model has them
    spam: int  # how many lessons hold it
    ham: int


def top_tokens(engine: Engine, user: str, most: int) -> dict[Label, list[TopToken]]:
    """Of the shared model, or of what this user has taught: nobody else's words show in their list."""
    view = engine.models.current(SHARED)
    with engine.store.reading() as connection:
        model = view.shared.model if user == SHARED else _model_of_lessons(connection, user, view.tokenizer)
        spell = partial(_spell, connection, user, view.tokenizer)
        return rank_tokens(model, engine.config.scoring, most, spell, MIN_SHARE)


def _model_of_lessons(connection: Connection, user: str, tokenizer: Tokenizer) -> Model:
    """Most of a user's lessons are in no model of their own, so they are counted afresh."""
    model, newest = Model(), lessons.newest(connection, user, most=MAX_USER_LESSONS)
    for label in Label:
        for batch in batches(lessons.with_excerpts(connection, [each for each in newest if each.label is label])):
            model = model.plus(counted(tokenizer.tokenize_all(_excerpts(packed for _, packed in batch)), label))
    return model


def _excerpts(packed_excerpts: Iterable[bytes]) -> Iterator[Excerpt]:
    for packed in packed_excerpts:
        with suppress(ValueError):  # `db check` reports it
            yield Excerpt.unpack(packed)


def rank_tokens(
    model: Model, settings: Scoring, most: int, spell: Speller, min_share: float = 0.0, listed: int = 0
) -> dict[Label, list[TopToken]]:
    words = Words.of(lexicon_of(Layers(model)).messages.total(), Layers(model), settings, listed)
    ratios = log_likelihoods(words) @ [1, -1]
    is_common = words.messages >= np.maximum(min_share * words.vocabulary.lessons, 1)
    found = {}
    for column, (label, toward) in enumerate([(Label.SPAM, ratios), (Label.HAM, -ratios)]):
        places = np.flatnonzero(is_common[:, column] & (toward > 0))
        places = places[np.argsort(-toward[places], kind="stable")[:most]]
        keys = words.keys[places].tolist()
        spellings = spell(label, keys)
        found[label] = [
            TopToken(spellings[key], float(ratios[place]), *map(int, words.messages[place]))
            for key, place in zip(keys, places, strict=True)
            if key in spellings  # its lessons may just have been forgotten
        ]
    return found


def _spell(connection: Connection, user: str, tokenizer: Tokenizer, label: Label, keys: list[int]) -> dict[int, str]:
    """A model keeps only hashes, so read its lessons until each word has been met."""
    missing = set(keys)
    spellings: dict[int, str] = {}
    for excerpt in _excerpts(lessons.shuffled_excerpts(connection, user, label)):
        if not missing:
            break
        if met := missing.intersection(tokenizer.tokenize(excerpt).words.tolist()):
            spelled = tokenizer.spell(excerpt).clues
            spellings |= {key: spelled[key] for key in met}
            missing -= met
    return spellings
