"""What the lessons say of each of a message's clues: in how many it was seen, and in what share of each kind."""

from collections.abc import Sequence
from operator import sub
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfilterd.config.scoring import Scoring
from nbfilterd.model.model import Layers, spam_and_ham
from nbfilterd.model.tally import Keys, Values
from nbfilterd.scoring.spans import Spans

Floats = NDArray[np.float64]

_HALF_SAY = 10
"""With this many lessons of a kind, a user's model has half the say of the shared one, however large that is."""

_YIELDING = 4
"""At this power, ten contrary lessons that all hold a clue take away 94% of what the shared lessons say of it."""


class Clues(NamedTuple):
    """Those clues of some messages that a lesson holds. The arrays run in step, and so do the lists."""

    keys: Keys
    spam: Floats  # how many spam lessons hold each
    ham: Floats
    seen: Floats  # the two together
    bad: Floats  # the share of spam lessons that hold each, a user's own lessons weighing more
    good: Floats
    own: Floats | None  # how many more of the user's own spam lessons than of their ham lessons hold each
    spans: Spans
    lengths: list[int]  # how many clues each message has in all
    unseen: list[int]  # how many of those no lesson holds
    lessons: int


def look_up(messages: Sequence[Keys], layers: Layers, settings: Scoring) -> Clues:
    shared, own = layers
    keys, lengths, lessons = np.concatenate(messages), list(map(len, messages)), layers.spam + layers.ham
    own_counts = None if own is None else own.clues.take(keys)
    counts = shared.clues.take(keys)
    both = counts if own_counts is None else counts + own_counts
    kept = (both != 0).nonzero()[0]
    spans = Spans(lengths).only(kept)
    unseen = list(map(sub, lengths, spans.sizes)) if settings.min_token_lessons == 1 else [0] * len(lengths)
    if settings.min_token_lessons > 1 or settings.max_token_share < 1:
        kept = kept[is_middling(spam_and_ham(both.take(kept)).sum(axis=1), lessons, settings)]
        spans = Spans(lengths).only(kept)
    spam, ham = _floats(counts.take(kept))
    if own is None or own_counts is None:
        bad, good, own_excess = spam / max(shared.spam, 1), ham / max(shared.ham, 1), None
    else:
        own_spam, own_ham = _floats(own_counts.take(kept))
        balance = max(shared.spam, 1) / max(shared.ham, 1)
        bad = _share(_yielding(spam, ham * balance, own_ham, own.ham), shared.spam, own_spam, own.spam)
        good = _share(_yielding(ham, spam / balance, own_spam, own.spam), shared.ham, own_ham, own.ham)
        spam, ham, own_excess = spam + own_spam, ham + own_ham, own_spam - own_ham
    return Clues(keys.take(kept), spam, ham, spam + ham, bad, good, own_excess, spans, lengths, unseen, lessons)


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


def _share(shared: Floats, shared_lessons: int, own: Floats, own_lessons: int) -> Floats:
    """Of the lessons of one kind, where each of the user's own is worth several shared ones."""
    worth = max(1.0, shared_lessons / (own_lessons + _HALF_SAY))
    return (shared + worth * own) / max(shared_lessons + worth * own_lessons, 1)
