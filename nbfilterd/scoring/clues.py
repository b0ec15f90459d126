"""What the lessons say of each of a message's clues: in how many it was seen, and in what share of each kind."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfilterd.config.scoring import Scoring
from nbfilterd.scoring.model import Layers, spam_and_ham
from nbfilterd.scoring.tally import Keys, Values

Floats = NDArray[np.float64]

_HALF_SAY = 10
"""With this many lessons of a kind, a user's model has half the say of the shared one, however large that is."""

_YIELDING = 4
"""At this power, ten contrary lessons that all hold a clue take away 94% of what the shared lessons say of it."""


class Clues(NamedTuple):
    """The clues that some lesson holds. The arrays run in step."""

    keys: Keys
    spam: Floats  # how many spam lessons hold each
    ham: Floats
    seen: Floats  # the two together
    bad: Floats  # the share of spam lessons that hold each, a user's own lessons weighing more
    good: Floats
    own: Floats | None  # how many more of the user's own spam lessons than of their ham lessons hold each
    unseen: int  # how many more the message has, which no lesson holds


def look_up(keys: Keys, layers: Layers, settings: Scoring) -> Clues:
    shared, own = layers
    own_counts = None if own is None else own.clues.take(keys)
    counts = shared.clues.take(keys)
    both = counts if own_counts is None else counts + own_counts
    kept = both.nonzero()[0]
    unseen = len(keys) - len(kept) if settings.min_token_lessons == 1 else 0
    if settings.min_token_lessons > 1 or settings.max_token_share < 1:
        kept = kept[is_middling(spam_and_ham(both.take(kept)).sum(axis=1), layers.spam + layers.ham, settings)]
    keys, (spam, ham) = keys.take(kept), _floats(counts.take(kept))
    if own is None or own_counts is None:
        return Clues(keys, spam, ham, spam + ham, spam / max(shared.spam, 1), ham / max(shared.ham, 1), None, unseen)

    own_spam, own_ham = _floats(own_counts.take(kept))
    spam_weight, ham_weight = _weight(own.spam, shared.spam), _weight(own.ham, shared.ham)
    balance = max(shared.spam, 1) / max(shared.ham, 1)
    weighed_spam = _yielding(spam, ham * balance, own_ham, own.ham) + spam_weight * own_spam
    weighed_ham = _yielding(ham, spam / balance, own_spam, own.spam) + ham_weight * own_ham
    bad = weighed_spam / max(shared.spam + spam_weight * own.spam, 1)
    good = weighed_ham / max(shared.ham + ham_weight * own.ham, 1)
    spam, ham = spam + own_spam, ham + own_ham
    return Clues(keys, spam, ham, spam + ham, bad, good, own_spam - own_ham, unseen)


def is_middling(seen: Floats | NDArray[np.int64], lessons: int, settings: Scoring) -> NDArray[np.bool_]:
    """Which tokens to score, given how many of the lessons hold each."""
    is_common_enough = seen >= settings.min_token_lessons
    if settings.max_token_share == 1:
        return is_common_enough
    return is_common_enough & (seen <= settings.max_token_share * lessons)


def shared_part(layers: Layers) -> float:
    """The share of all lessons that are not the user's own. The user's need less help to be heard as it shrinks."""
    return (layers.shared.spam + layers.shared.ham) / max(layers.spam + layers.ham, 1)


def _floats(counts: Values) -> tuple[Floats, Floats]:
    rows = spam_and_ham(counts).T.astype(float, order="C")
    return rows[0], rows[1]


def _yielding(shared: Floats, neutral: Floats, own_contrary: Floats, own_lessons: int) -> Floats:
    """Shared counts of one kind, drawn back toward neutral where many of the user's contrary lessons hold the clue."""
    staying = (1 - own_contrary / (own_lessons + _HALF_SAY)) ** _YIELDING
    return shared - np.maximum(shared - neutral, 0) * (1 - staying)


def _weight(own_lessons: int, shared_lessons: int) -> float:
    """How many shared lessons one of the user's own is worth."""
    return max(1.0, shared_lessons / (own_lessons + _HALF_SAY))
