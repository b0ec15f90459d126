"""The default score: the lean of Robinson's clue probabilities, plus the SVM's margin.

I itself rounds to 0 or 1 on most mail, and to 0.5 when there is much evidence both ways. The lean averages the
same evidence over the whole message instead, so it still tells a faint likeness from a strong one.
"""

import math
from typing import NamedTuple

import numpy as np

from nbfilterd.scoring import svm
from nbfilterd.scoring.case import Case, Score
from nbfilterd.scoring.clues import Floats, shared_part

_LOG_ODDS_PER_MARGIN = 1.85
"""Puts the margin at which ham is rare enough, about 1.2, at a score of 0.9."""

_STRENGTH = 0.3
"""Robinson's s, for the lean."""

_SILENT_CLUES = 10
"""Added to a message's length, so that a handful of clues cannot give a full lean."""

_ONE_MESSAGE = 500
"""Clues added to what was read of each kind, so that the first lessons are not infinitely lopsided."""


class _Voice(NamedTuple):
    """Some clues' lean levels off at `most`, in margin widths, once their mean is past `typical`."""

    most: float
    typical: float


_SEEN_ONCE = _Voice(0.4, 0.03)
"""A near copy of one lesson has hundreds of clues that only it holds, yet that lesson may have been misfiled."""

_SEEN_AGAIN = _Voice(1.0, 0.15)

_OWN_COPY = 3.0
"""The lean of an exact copy of a user's own lesson: enough to turn the shared model's most confident verdict."""


class Parts(NamedTuple):
    """Log odds toward spam. Together they add up to the score's."""

    clues: Floats  # in step with the Case's clues
    features: Floats  # in step with the Tokens' features


def score(case: Case) -> Score:
    lean = float(np.add.reduce(_leans(case)))
    return Score.of_log_odds(_LOG_ODDS_PER_MARGIN * (lean + svm.margin(case.tokens, case.layers)))


def parts(case: Case) -> Parts:
    return svm_parts(case)._replace(clues=_LOG_ODDS_PER_MARGIN * _leans(case))


def svm_score(case: Case) -> Score:
    """The margin alone, on the same scale."""
    return Score.of_log_odds(_LOG_ODDS_PER_MARGIN * svm.margin(case.tokens, case.layers))


def svm_parts(case: Case) -> Parts:
    return Parts(np.zeros(len(case.clues.keys)), _LOG_ODDS_PER_MARGIN * svm.margin_parts(case.tokens, case.layers))


def _leans(case: Case) -> Floats:
    """Each clue's log odds, weighed by how one-sided and how rare it is, as its part of the message's lean."""
    seen, (bad, good) = case.clues.seen, _odds(case)
    sides = (bad - good) / (bad + good)
    leans: Floats = np.log(bad / good) * sides * sides / np.sqrt(seen)
    to_mean = 1 / (len(case.tokens.clues) + _SILENT_CLUES)
    is_single = seen == 1.0
    once = float(leans.dot(is_single)) * to_mean
    again = float(np.add.reduce(leans)) * to_mean - once
    leans *= np.where(is_single, _gain(once, _SEEN_ONCE) * to_mean, _gain(again, _SEEN_AGAIN) * to_mean)
    return leans if case.clues.own is None else leans + _likeness_to_own(case, case.clues.own, seen)


def _likeness_to_own(case: Case, own: Floats, seen: Floats) -> Floats:
    """The share of the message's rare clues that come from the user's lessons: most of them only in a near copy."""
    say = _OWN_COPY * shared_part(case.layers)
    rarity = 1 / seen
    return own * rarity * rarity * (say / (float(rarity.sum()) + case.clues.unseen + _SILENT_CLUES))


def _odds(case: Case) -> tuple[Floats, Floats]:
    """Two numbers for each clue that stand as f(w) to 1 - f(w), as if as much spam as ham had been read.

    A clue is likelier to have been met in the kind of which more was read, so meeting it there says less.
    """
    clues, layers = case.clues, case.layers
    spam_read = ham_read = _ONE_MESSAGE
    for model in layers.models:
        spam_read, ham_read = spam_read + model.spam_clues, ham_read + model.ham_clues
    imbalance = spam_read / ham_read
    bad = clues.bad * (max(layers.spam, 1) / max(layers.ham, 1) / imbalance)
    seen_per_strength = clues.spam * (2 / _STRENGTH * imbalance**-0.5) + clues.ham * (2 / _STRENGTH * imbalance**0.5)
    doubt = (bad + clues.good) / seen_per_strength
    return bad + doubt, clues.good + doubt


def _gain(mean: float, voice: _Voice) -> float:
    return voice.most * (math.tanh(mean / voice.typical) / mean if mean else 1 / voice.typical)
