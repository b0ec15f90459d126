"""The sums over a model's words that the textbook scorers need.

They are worked out on demand, one tier of `Model.words` at a time, and kept for as long as that tier lives. So the
other scorers pay nothing for them, and a lesson costs only the small tiers that it changed.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfilterd.config.scoring import Scoring
from nbfilterd.model.model import OCCURRENCE_BITS, Layers, spam_and_ham
from nbfilterd.model.tally import EMPTY, Tally, Tier, TieredTally, Values, add, run_bounds
from nbfilterd.scoring.clues import Floats, is_middling

_BOTH = np.ones(2)


class Vocabulary(NamedTuple):
    """Sums over every word that is scored. Each array is a pair: spam, ham."""

    size: int
    lessons: Floats
    occurrences: Floats
    log_all_absent: Floats  # the chance that a message holds none of the words


def presence(messages: Floats, lessons: Floats) -> Floats:
    """The chance that a message of a class holds a word, by Laplace's rule."""
    return (messages + 1) / (lessons + 2)


@dataclass(eq=False)
class Lexicon:
    """Values hold a spam and a ham count, as a Model's do.

    A word's *kind* is its value in `messages`. Kinds are few however many the words, so sums go over those.
    """

    messages: TieredTally = field(default_factory=TieredTally)  # by word: the lessons that hold it
    occurrences: TieredTally = field(default_factory=TieredTally)  # by word
    words_by_kind: Tally = EMPTY
    occurrences_by_kind: Tally = EMPTY
    _last: tuple[object, Vocabulary] | None = None

    def plus(self, tier: Tally) -> Lexicon:
        word_keys, times = (tier.keys >> OCCURRENCE_BITS).astype(np.uint32), tier.keys.astype(np.uint32)
        starts = run_bounds(word_keys)[:-1]
        words = word_keys.take(starts)
        messages, occurrences = np.add.reduceat(tier.values, starts), np.add.reduceat(tier.values * times, starts)
        kinds, occurred = self.messages.take(words), self.occurrences.take(words)
        # Each word leaves its old kind and joins its new one.
        moves = np.concatenate([kinds, kinds + messages])
        order = moves.argsort()
        moves = moves.take(order)

        def moved(by_kind: Tally, leaving: Values, joining: Values) -> Tally:
            return add([by_kind, Tally.summing([moves], [np.concatenate([-leaving, joining]).take(order)])])

        return Lexicon(
            TieredTally((*self.messages.tiers, Tier(Tally(words, messages)))),
            TieredTally((*self.occurrences.tiers, Tier(Tally(words, occurrences)))),
            moved(self.words_by_kind, np.ones_like(kinds), np.ones_like(kinds)),
            moved(self.occurrences_by_kind, occurred, occurred + occurrences),
        )

    def vocabulary(self, layers: Layers, settings: Scoring, listed: int = 0) -> Vocabulary:
        """The words that the lessons hold. A matrix lists its words beforehand: `listed` says how many."""
        question = (layers.spam, layers.ham, settings.min_token_lessons, settings.max_token_share, listed)
        last = self._last
        if last is None or last[0] != question:
            last = self._last = question, self._sum(np.array([layers.spam, layers.ham], float), settings, listed)
        return last[1]

    def _sum(self, lessons: Floats, settings: Scoring, listed: int) -> Vocabulary:
        def is_scored(kinds: NDArray[np.int32]) -> NDArray[np.bool_]:
            return is_middling(kinds.astype(float) @ _BOTH, int(lessons.sum()), settings)

        kinds, words = spam_and_ham(self.words_by_kind.keys), self.words_by_kind.values
        # Every word once left the kind that no lesson holds, so that one's value is minus the number of words.
        unseen = listed + int(self.words_by_kind.take(np.zeros(1, np.int64))[0]) if listed else 0
        words = words * is_scored(kinds)
        occurred = self.occurrences_by_kind
        return Vocabulary(
            int(words.sum()) + unseen,
            lessons,
            is_scored(spam_and_ham(occurred.keys)) @ spam_and_ham(occurred.values).astype(float),
            words @ np.log(1 - presence(kinds.astype(float), lessons))
            + unseen * np.log(1 - presence(0 * _BOTH, lessons)),
        )


_NO_WORDS = Lexicon()


def lexicon_of(layers: Layers) -> Lexicon:
    """A user's lessons count as the shared ones do. Thread-safe: a race only does the same work twice."""
    lexicon = _NO_WORDS
    for model in layers.models:
        for tier in model.words.tiers:
            known = tier.derived  # the Lexicon that it was last laid over, and the one that this made
            if known is None or known[0] is not lexicon:
                known = tier.derived = lexicon, lexicon.plus(tier.tally)
            lexicon = known[1]
    return lexicon
