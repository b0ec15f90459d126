"""What the lessons say of each of a message's clues: in how many it was seen, and in what share of each kind."""

from collections.abc import Sequence
from operator import sub

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from nbfilterd.config.scoring import Scoring
from nbfilterd.model.model import Layers, spam_and_ham
from nbfilterd.model.tally import Keys
from nbfilterd.scoring.spans import Spans

Floats = NDArray[np.float64]


class Clues(Struct, frozen=True):
    """Those clues of some messages that a lesson holds. The arrays run in step, and so do the lists."""

    keys: Keys
    spam: Floats  # how many spam lessons hold each
    ham: Floats
    seen: Floats  # the two together
    bad: Floats  # the share of spam lessons that hold each
    good: Floats
    spans: Spans
    lengths: list[int]  # how many clues each message has in all
    unseen: list[int]  # how many of those no lesson holds
    lessons: int


def look_up(messages: Sequence[Keys], layers: Layers, settings: Scoring) -> Clues:
    keys, lengths, lessons = np.concatenate(messages), list(map(len, messages)), layers.spam + layers.ham
    counts = layers.shared.clues.take(keys)
    if layers.own is not None:
        counts = counts + layers.own.clues.take(keys)
    kept = counts.nonzero()[0]
    spans = Spans(lengths).only(kept)
    unseen = (
        list(map(sub, lengths, spans.sizes, strict=True)) if settings.min_token_lessons == 1 else [0] * len(lengths)
    )
    if settings.min_token_lessons > 1 or settings.max_token_share < 1:
        kept = kept[is_middling(spam_and_ham(counts.take(kept)).sum(axis=1), lessons, settings)]
        spans = Spans(lengths).only(kept)
    spam, ham = spam_and_ham(counts.take(kept)).T.astype(float, order="C")
    bad, good = spam / max(layers.spam, 1), ham / max(layers.ham, 1)
    return Clues(keys.take(kept), spam, ham, spam + ham, bad, good, spans, lengths, unseen, lessons)


def is_middling(seen: Floats | NDArray[np.int64], lessons: int, settings: Scoring) -> NDArray[np.bool_]:
    """Which tokens to score, given how many of the lessons hold each."""
    is_common_enough = seen >= settings.min_token_lessons
    if settings.max_token_share == 1:
        return is_common_enough
    return is_common_enough & (seen <= settings.max_token_share * lessons)
