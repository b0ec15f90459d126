"""A model in memory, and the changes that it is the sum of."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfilterd.common.domain import Label
from nbfilterd.model.tally import EMPTY, Keys, Tally, TieredTally, Values, add
from nbfilterd.tokens.tokens import FEATURE_SPACE, Tokens

DenseWeights = NDArray[np.int32]

_UNIT = {Label.SPAM: 1, Label.HAM: 1 << 32}
"""One value holds both counts: spam in its low half and ham in its high half."""

OCCURRENCE_BITS = 32


class Change(NamedTuple):
    """What some lessons add to a model, or take from it. A whole model is the change from an empty one."""

    spam: int = 0
    ham: int = 0
    clues: Tally = EMPTY  # by clue: the messages that hold it
    words: Tally = EMPTY  # by `word << OCCURRENCE_BITS | n`: the messages that hold the word exactly n times
    weights: Tally = EMPTY  # by SVM feature
    spam_clues: int = 0  # the sum of the clues' spam counts
    ham_clues: int = 0

    @property
    def numbers(self) -> tuple[int, int, int, int]:
        return self.spam, self.ham, self.spam_clues, self.ham_clues

    @property
    def tallies(self) -> tuple[Tally, Tally, Tally]:
        return self.clues, self.words, self.weights


def _word_keys(messages: Sequence[Tokens]) -> NDArray[np.uint64]:
    """Each message's keys in the `words` tally."""
    numbers = np.arange(len(messages), dtype=np.uint64) << np.uint64(32)
    occurrences = numbers.repeat([len(tokens.words) for tokens in messages])
    occurrences |= np.concatenate([tokens.words for tokens in messages])
    words, times = Tally.counting([occurrences], 1)
    return word_key(words, times)  # whose shift drops the message's number


def word_key(words: Keys, times: Values) -> NDArray[np.uint64]:
    keys: NDArray[np.uint64] = words.astype(np.uint64) << np.uint64(OCCURRENCE_BITS) | times.astype(np.uint64)
    return keys


def counted(messages: Sequence[Tokens], label: Label, sign: int = 1) -> Change:
    """The change in counts from learning these messages or, with a sign of -1, forgetting them."""
    if not messages:
        return Change()
    unit, lessons = sign * _UNIT[label], sign * len(messages)
    words = _word_keys(messages)
    clues = [tokens.clues for tokens in messages]
    tallies = Tally.counting(clues, unit), Tally.counting([words], unit) if len(words) else EMPTY
    read = sign * sum(map(len, clues))
    if label is Label.SPAM:
        return Change(lessons, 0, *tallies, spam_clues=read)
    return Change(0, lessons, *tallies, ham_clues=read)


def combine(changes: Iterable[Change]) -> Change:
    spam, ham, clues, words, weights, spam_clues, ham_clues = zip(Change(), *changes, strict=True)
    return Change(sum(spam), sum(ham), add(clues), add(words), add(weights), sum(spam_clues), sum(ham_clues))


def spam_and_ham(values: Values | Keys) -> NDArray[np.int32]:
    """A model's count values as rows of (spam, ham)."""
    return values.astype("<i8", copy=False).view("<i4").reshape(-1, 2)


@dataclass(frozen=True, eq=False)
class Model:
    """Never changed once made, so any thread may score from it while a lesson makes the next one."""

    spam: int = 0
    ham: int = 0
    clues: TieredTally = field(default_factory=TieredTally)
    words: TieredTally = field(default_factory=TieredTally)
    weights: TieredTally = field(default_factory=TieredTally)
    dense: DenseWeights | None = None  # the weights again, for quick look-up; worth its memory on the shared model
    spam_clues: int = 0
    ham_clues: int = 0

    def plus(self, change: Change) -> Model:
        dense = self.dense
        if dense is not None and change.weights.size:
            dense = dense.copy()
            dense[change.weights.keys] += change.weights.values
        return Model(
            self.spam + change.spam,
            self.ham + change.ham,
            self.clues.plus(change.clues),
            self.words.plus(change.words),
            self.weights.plus(change.weights),
            dense,
            self.spam_clues + change.spam_clues,
            self.ham_clues + change.ham_clues,
        )

    def under(self, counts: Model, dense: DenseWeights) -> Model:
        """Only to score by: with more counts laid over its own, and other weights. Copies nothing."""
        clues, words = (
            TieredTally(self.clues.tiers + counts.clues.tiers),
            TieredTally(self.words.tiers + counts.words.tiers),
        )
        read = self.spam_clues + counts.spam_clues, self.ham_clues + counts.ham_clues
        return Model(self.spam + counts.spam, self.ham + counts.ham, clues, words, TieredTally(), dense, *read)

    def total(self) -> Change:
        tallies = self.clues.total(), self.words.total(), self.weights.total()
        return Change(self.spam, self.ham, *tallies, self.spam_clues, self.ham_clues)

    def counts(self, clues: Keys) -> NDArray[np.int32]:
        """For each clue, the numbers of spam and of ham lessons that hold it."""
        return spam_and_ham(self.clues.take(clues))

    def weights_of(self, features: Keys) -> DenseWeights | Values:
        return self.weights.take(features) if self.dense is None else self.dense.take(features)

    def dense_weights(self) -> DenseWeights:
        """A copy that the caller may change."""
        if self.dense is not None:
            return self.dense.copy()
        dense = np.zeros(FEATURE_SPACE, np.int32)
        for tier in self.weights.tiers:
            dense[tier.tally.keys] += tier.tally.values
        return dense


class Layers(NamedTuple):
    """What a message is scored against: the shared model and, over it, the user's own."""

    shared: Model
    own: Model | None = None

    @property
    def models(self) -> tuple[Model, ...]:
        return (self.shared,) if self.own is None else (self.shared, self.own)

    @property
    def spam(self) -> int:
        return self.shared.spam + (self.own.spam if self.own else 0)

    @property
    def ham(self) -> int:
        return self.shared.ham + (self.own.ham if self.own else 0)
