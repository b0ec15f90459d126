"""A model's most telling tokens, by log-likelihood ratio. They are text from mail: escape them before showing them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection

from nbfilterd.common.batches import batches
from nbfilterd.common.domain import SHARED, Label
from nbfilterd.config.scoring import Scoring
from nbfilterd.engine.core import Engine
from nbfilterd.engine.reports.clue_groups import ClueGroup, group_of, in_plain_words, is_recognisable
from nbfilterd.engine.scope import Scope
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

SAMPLED_LESSONS = 300
"""Of each label. Tokens other than words are those that are met in so many."""

_CANDIDATES = 5  # words spelled for each that is listed: in some mail, most are debris

Speller = Callable[[Label, list[int]], Mapping[int, str]]


class TopToken(Struct, frozen=True):
    token: str
    log_ratio: float  # of P(token | spam) to P(token | ham), as the multinomial model has them
    spam: int  # how many lessons hold it
    ham: int
    group: ClueGroup = ClueGroup.WORDING
    text: str = ""  # what it says, in plain words


Ranking = dict[Label, list[TopToken]]


def top_tokens(
    engine: Engine,
    user: str,
    most: int,
    groups: Collection[ClueGroup] = (ClueGroup.WORDING,),
    with_shared: bool = False,
) -> dict[ClueGroup, Ranking]:
    """Of the shared model, or of what this user has taught. Only `with_shared` do others' words show in their list."""
    models, users = engine.models.current(SHARED), Scope(user, with_shared).users
    with engine.store.reading() as connection:
        model = models.shared.model if SHARED in users else Model()
        if user != SHARED:
            theirs = lessons.newest(connection, user, most=MAX_USER_LESSONS)
            more = [each for each in theirs if not with_shared or (each.in_own and not each.in_shared)]
            model = _with_lessons(connection, model, more, models.tokenizer)
        found = {group: {label: list[TopToken]() for label in Label} for group in groups}
        for label in Label if set(groups) - {ClueGroup.WORDING} else ():
            for token in _rank_clues(model, label, _sampled_clues(connection, users, models.tokenizer, label)):
                if token.group in found:
                    found[token.group][label].append(token)
        if ClueGroup.WORDING in groups:
            spell = partial(_spell, connection, users, models.tokenizer)
            found[ClueGroup.WORDING] = rank_tokens(model, engine.config.scoring, most * _CANDIDATES, spell, MIN_SHARE)
    return {
        group: {label: list(islice(_readable(tokens), most)) for label, tokens in ranking.items()}
        for group, ranking in found.items()
    }


def _readable(tokens: list[TopToken]) -> Iterator[TopToken]:
    return (replace(it, text=in_plain_words(it.token)) for it in tokens if is_recognisable(it.token))


def _sampled_clues(connection: Connection, users: Iterable[str], tokenizer: Tokenizer, label: Label) -> dict[int, str]:
    """All but the wording, which makes most of a message's clues."""
    found: dict[int, str] = {}
    for excerpt in islice(_shuffled(connection, users, label), SAMPLED_LESSONS):
        found |= tokenizer.spell(replace(excerpt, text=excerpt.text[:1], whole_text="")).clues
    return {key: name for key, name in found.items() if group_of(name) is not ClueGroup.WORDING}


def _rank_clues(model: Model, label: Label, names: dict[int, str]) -> list[TopToken]:
    """By the shares of the lessons that hold each, after Laplace's rule."""
    counts, totals = model.counts(np.fromiter(names, np.uint32)), np.array([model.spam, model.ham])
    ratios = np.log((counts + 1) / (totals + 2)) @ [1, -1]
    column, toward = (0, ratios) if label is Label.SPAM else (1, -ratios)
    is_listed = (toward > 0) & (counts[:, column] >= max(MIN_SHARE * totals[column], 2))
    tokens = zip(names.values(), ratios.tolist(), counts.tolist(), is_listed, strict=True)
    found = [TopToken(name, ratio, spam, ham, group_of(name)) for name, ratio, (spam, ham), listed in tokens if listed]
    return sorted(found, key=lambda token: -abs(token.log_ratio))


def _with_lessons(connection: Connection, model: Model, more: list[lessons.Lesson], tokenizer: Tokenizer) -> Model:
    """Most of a user's lessons are in no model of their own, so they are counted afresh."""
    for label in Label:
        for batch in batches(lessons.with_excerpts(connection, [each for each in more if each.label is label])):
            model = model.plus(counted(tokenizer.tokenize_all(_excerpts(packed for _, packed in batch)), label))
    return model


def _shuffled(connection: Connection, users: Iterable[str], label: Label) -> Iterator[Excerpt]:
    return _excerpts(packed for user in users for packed in lessons.shuffled_excerpts(connection, user, label))


def _excerpts(packed_excerpts: Iterable[bytes]) -> Iterator[Excerpt]:
    for packed in packed_excerpts:
        with suppress(ValueError):  # `db check` reports it
            yield Excerpt.unpack(packed)


def rank_tokens(
    model: Model, settings: Scoring, most: int, spell: Speller, min_share: float = 0.0, listed: int = 0
) -> Ranking:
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
            TopToken(spellings[key], float(ratios[place]), int(words.messages[place, 0]), int(words.messages[place, 1]))
            for key, place in zip(keys, places, strict=True)
            if key in spellings  # its lessons may just have been forgotten
        ]
    return found


def _spell(
    connection: Connection, users: Iterable[str], tokenizer: Tokenizer, label: Label, keys: list[int]
) -> dict[int, str]:
    """A model keeps only hashes, so read its lessons until each word has been met."""
    missing = set(keys)
    spellings: dict[int, str] = {}
    for excerpt in _shuffled(connection, users, label):
        if not missing:
            break
        if met := missing.intersection(tokenizer.tokenize(excerpt).words.tolist()):
            spelled = tokenizer.spell(excerpt).clues
            spellings |= {key: spelled[key] for key in met}
            missing -= met
    return spellings
