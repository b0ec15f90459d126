"""What a user may know of the shared model, which holds everybody's mail.

They may know the clues that several other people's lessons hold, and whatever their own lessons hold. `Disclosure`
builds a model of just that. Whatever is worked out from it alone can tell nothing of anybody's rare words.
"""

import threading
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfilterd.common.domain import SHARED, Label
from nbfilterd.engine.core import Engine
from nbfilterd.engine.judging.facts import ReadMessage
from nbfilterd.engine.judging.lookups import StoredLookups
from nbfilterd.engine.models.cache import UserModels
from nbfilterd.engine.review.items import by_user, unpacked
from nbfilterd.model.model import Change, Layers, Model, combine, counted
from nbfilterd.model.tally import Tally
from nbfilterd.store import Store, lesson_lists, lessons, preferences, sender_rules
from nbfilterd.store.lessons import Lesson, LessonKey
from nbfilterd.store.lookups import LookupTable
from nbfilterd.tokens.tokens import Keys, Tokens

SEVERAL_USERS = 3
"""Besides the one who asks, who could otherwise teach a guess and so be one of them."""

MANY_OF_THE_ADMINISTRATORS = 10
"""Whose mail those lessons were is not known, so this opens a clue only in mail that the user was sent."""

# A model keeps no teachers' names, so the newest lessons are read. What only older ones hold stays closed.
USERS_LESSONS_READ, ADMINISTRATORS_LESSONS_READ, OWN_LESSONS_READ = 2000, 500, 200

_ALIKE = 0.5
_SITE_SETTINGS: tuple[LookupTable[Any, Any], ...] = (sender_rules.RULES, preferences.PREFERENCES)


class View(NamedTuple):
    layers: Layers
    nearest: Lesson | None  # the user's own lesson that the message is much like


class Disclosure:
    """Thread-safe. It keeps the clues of the lessons that it has read."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._lock = engine, threading.Lock()
        self._tokenizer_name, self._tokens = b"", dict[LessonKey, Tokens]()

    def view(self, user: str, models: UserModels, message: ReadMessage, identity: bytes, is_delivered: bool) -> View:
        """For one message, which may be one of the user's lessons."""
        shared, own = models.layers
        keys = np.unique(np.concatenate([tokens.clues for _, tokens in message.readings]))
        theirs, everybodys = self._read(user, models)
        taught = combine(
            counted([each for it, each in theirs if it.in_shared and it.label is label], label) for label in Label
        )
        is_open = _is_open(keys, user, everybodys, is_delivered)
        values = np.where(is_open, shared.clues.take(keys), taught.clues.take(keys))
        clues = Tally.without_zeros(keys, values)
        known = Model().plus(
            Change(
                shared.spam, shared.ham, clues, taught.words, spam_clues=shared.spam_clues, ham_clues=shared.ham_clues
            )
        )
        return View(
            Layers(known, own), _nearest(message.tokens, [each for each in theirs if each[0].identity != identity])
        )

    def _read(self, user: str, models: UserModels) -> tuple[list[tuple[Lesson, Tokens]], dict[LessonKey, Tokens]]:
        """The user's lessons, and the shared model's."""
        with self._lock, self._engine.store.reading() as connection:
            theirs = lessons.newest(connection, user, most=OWN_LESSONS_READ)
            shared = lesson_lists.newest_shared(connection, False, USERS_LESSONS_READ)
            shared += lesson_lists.newest_shared(connection, True, ADMINISTRATORS_LESSONS_READ)
            known = self._tokens if self._tokenizer_name == models.tokenizer.name else {}
            keys = [*shared, *(lesson.key for lesson in theirs)]
            tokens = {key: known[key] for key in keys if key in known}
            for teacher, identities in by_user(key for key in keys if key not in known).items():
                found = list(lessons.with_excerpts(connection, lessons.find(connection, teacher, identities).values()))
                read = models.tokenizer.tokenize_all(unpacked(packed) for _, packed in found)
                tokens |= {lesson.key: _without_features(each) for (lesson, _), each in zip(found, read, strict=True)}
            self._tokenizer_name, self._tokens = models.tokenizer.name, tokens
        return [(it, tokens[it.key]) for it in theirs if it.key in tokens], {
            k: tokens[k] for k in shared if k in tokens
        }


class OwnLookups(StoredLookups):
    """Only the user's own rows, and the site's rules and settings: the rest tells whom others know and hear from."""

    def __init__(self, store: Store, user: str) -> None:
        super().__init__(store)
        self._user = user

    def find[K, V](self, table: LookupTable[K, V], keys: Collection[K]) -> Mapping[K, Mapping[str, V]]:
        return self._own(table, super().find(table, keys))

    def whole[K, V](self, table: LookupTable[K, V]) -> Mapping[K, Mapping[str, V]]:
        return self._own(table, super().whole(table))

    def _own[K, V](self, table: LookupTable[K, V], found: Mapping[K, Mapping[str, V]]) -> Mapping[K, Mapping[str, V]]:
        owners = (self._user, SHARED) if table in _SITE_SETTINGS else (self._user,)
        kept = {key: {user: values[user] for user in owners if user in values} for key, values in found.items()}
        return {key: values for key, values in kept.items() if values}


def _without_features(tokens: Tokens) -> Tokens:
    """Copies, as the arrays are views of a whole batch's."""
    return Tokens(tokens.clues.copy(), tokens.words.copy(), tokens.features[:0].copy(), tokens.values[:0].copy())


def _is_open(clues: Keys, user: str, shared: Mapping[LessonKey, Tokens], is_delivered: bool) -> NDArray[np.bool_]:
    others = [(teacher, tokens.clues) for (teacher, _), tokens in shared.items() if teacher != user]
    if not (others and len(clues)):
        return np.zeros(len(clues), bool)
    numbers = {name: number for number, name in enumerate(dict.fromkeys([SHARED, *(name for name, _ in others)]))}
    held = np.concatenate([each for _, each in others])
    teachers = np.repeat([numbers[name] for name, _ in others], [len(each) for _, each in others])
    is_among = np.isin(held & 0xFFFF, clues & 0xFFFF, kind="table")  # spares most of them the search
    held, teachers = held[is_among], teachers[is_among]
    places = clues.searchsorted(held)
    is_among = clues.take(places, mode="clip") == held
    holding = np.zeros((len(numbers), len(clues)), np.int32)  # by teacher, the lessons that hold each clue
    np.add.at(holding, (teachers[is_among], places[is_among]), 1)
    is_open: NDArray[np.bool_] = np.count_nonzero(holding[1:], axis=0) >= SEVERAL_USERS
    return is_open | (holding[0] >= MANY_OF_THE_ADMINISTRATORS) if is_delivered else is_open


def _nearest(tokens: Tokens, theirs: list[tuple[Lesson, Tokens]]) -> Lesson | None:
    def likeness(other: Tokens) -> float:
        return len(np.intersect1d(tokens.clues, other.clues, True)) / max(len(tokens.clues), len(other.clues), 1)

    best, lesson = max(((likeness(each), it) for it, each in theirs), key=lambda pair: pair[0], default=(0.0, None))
    return lesson if best >= _ALIKE else None
