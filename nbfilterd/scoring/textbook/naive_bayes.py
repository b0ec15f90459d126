"""The textbook naive Bayes models. They read a message's words only, and serve mail and matrices alike.

Every array's last axis is a pair: spam, ham.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from nbfilterd.config.scoring import Scoring
from nbfilterd.model.model import Layers, spam_and_ham, word_key
from nbfilterd.model.tally import Keys, Tally, Values
from nbfilterd.scoring.case import Case, Score
from nbfilterd.scoring.clues import Floats, is_middling
from nbfilterd.scoring.textbook.lexicon import Vocabulary, lexicon_of, presence

ALPHA = 1.0
BUCKETS = 10
"""For a word that occurs once, twice and so on; the last takes all higher counts too."""

GRAHAM_WORDS = 15
_GRAHAM_WEIGHTS = np.array([1.0, 2.0])  # ham counts double, to spare good mail
_GRAHAM_LEAST_OCCURRENCES = 5
_GRAHAM_UNKNOWN = 0.4
_GRAHAM_MOST_CERTAIN = 0.01


class Words(NamedTuple):
    """Distinct words, and what the lessons say of each. The arrays run in step."""

    keys: Keys
    times: Values  # in the message
    messages: Floats  # the lessons that hold each
    occurrences: Floats
    vocabulary: Vocabulary
    unseen: int  # how many more the message has, which are outside the vocabulary
    layers: Layers

    @classmethod
    def of(cls, counted: Tally, layers: Layers, settings: Scoring, listed: int = 0) -> Self:
        """`listed` is the size of a matrix's list of words, which are in the vocabulary whether seen or not."""
        lexicon = lexicon_of(layers)
        messages = spam_and_ham(lexicon.messages.take(counted.keys)).astype(float)
        seen = messages[:, 0] + messages[:, 1]
        is_scored = is_middling(seen, layers.spam + layers.ham, settings)
        kept = (is_scored | (seen == 0) if listed else is_scored).nonzero()[0]
        keys = counted.keys.take(kept)
        return cls(
            keys,
            counted.values.take(kept),
            messages.take(kept, axis=0),
            spam_and_ham(lexicon.occurrences.take(keys)).astype(float),
            lexicon.vocabulary(layers, settings, listed),
            0 if listed or settings.min_token_lessons > 1 else int(np.count_nonzero(seen == 0)),
            layers,
        )

    @classmethod
    def of_case(cls, case: Case, listed: int = 0) -> Self:
        return cls.of(Tally.counting([case.tokens.words], 1), case.layers, case.settings, listed)


class Joint(NamedTuple):
    """The logarithm of P(class, message), in parts."""

    words: Floats  # in step with the Words
    prior: Floats
    rest: Floats = np.zeros(2)  # from words that the message lacks, or that no lesson holds

    @property
    def total(self) -> Floats:
        total: Floats = self.prior + self.rest + self.words.sum(axis=0)
        return total

    @property
    def score(self) -> Score:
        """The softmax of the two totals."""
        spam, ham = self.total.tolist()
        return Score.of_log_odds(spam - ham)


def log_likelihoods(words: Words) -> Floats:
    """The multinomial model's log P(word | class)."""
    vocabulary = words.vocabulary
    return np.log((words.occurrences + ALPHA) / (vocabulary.occurrences + ALPHA * vocabulary.size))


def multinomial(words: Words) -> Joint:
    return Joint(words.times[:, None] * log_likelihoods(words), _log_prior(words))


def bernoulli(words: Words) -> Joint:
    present = presence(words.messages, words.vocabulary.lessons)
    absent = words.vocabulary.log_all_absent - np.log1p(-present).sum(axis=0)
    return Joint(np.log(present), _log_prior(words), absent)


def bucketed(words: Words) -> Joint:
    """Of a class's lessons that hold a word, the share that hold it as many times as the message does."""
    in_bucket = _lessons_with(words.layers, words.keys, words.times)
    if (is_last := words.times >= BUCKETS).any():
        lower = (_lessons_with(words.layers, words.keys[is_last], np.array(times)) for times in range(1, BUCKETS))
        in_bucket[is_last] = words.messages[is_last] - sum(lower)
    return Joint(np.log((in_bucket + 1) / (words.messages + BUCKETS)), _log_prior(words))


def graham(words: Words) -> Joint:
    """As in Paul Graham's "A Plan for Spam". Of equally extreme words, the commoner are taken."""
    weighted, lessons = words.occurrences * _GRAHAM_WEIGHTS, np.maximum(words.vocabulary.lessons, 1)
    seen = weighted.sum(axis=1)
    bad, good = np.minimum(weighted / lessons, 1).T
    chances = np.full(len(seen) + min(words.unseen, GRAHAM_WORDS), _GRAHAM_UNKNOWN)
    np.divide(bad, bad + good, out=chances[: len(seen)], where=seen >= _GRAHAM_LEAST_OCCURRENCES)
    chances = chances.clip(_GRAHAM_MOST_CERTAIN, 1 - _GRAHAM_MOST_CERTAIN)
    extremity = np.abs(chances - 0.5).round(12)  # or rounding would put 0.01 before 0.99, or after
    commonness = np.append(words.messages @ (1 / lessons), np.zeros(len(chances) - len(seen)))
    chosen = np.lexsort((-commonness, -extremity))[:GRAHAM_WORDS]
    logs = np.zeros((len(chances), 2))
    logs[chosen] = np.log([chances[chosen], 1 - chances[chosen]]).T
    return Joint(logs[: len(seen)], np.zeros(2), logs[len(seen) :].sum(axis=0))


MODELS: dict[str, Callable[[Words], Joint]] = {
    "multinomial": multinomial,
    "bernoulli": bernoulli,
    "bucketed": bucketed,
    "graham": graham,
}


def score(case: Case, listed: int = 0) -> Score:
    return MODELS[case.settings.scorer](Words.of_case(case, listed)).score


def _log_prior(words: Words) -> Floats:
    lessons = np.maximum(words.vocabulary.lessons, 0.5)  # an untrained model still gives a finite rank
    logs: Floats = np.log(lessons / lessons.sum())
    return logs


def _lessons_with(layers: Layers, words: Keys, times: Values) -> Floats:
    keys = word_key(words, times)
    return spam_and_ham(np.sum([model.words.take(keys) for model in layers.models], axis=0)).astype(float)
