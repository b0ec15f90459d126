"""How far a message's clues lean toward spam, in widths of the SVM's margin.

I itself rounds to 0 or 1 on most mail, and to 0.5 when there is much evidence both ways. This is a mean of the
same evidence over the whole message instead, so it still tells a faint likeness from a strong one.
"""

import math
from operator import add, mul

import numpy as np
from msgspec import Struct

from nbfilterd.model.model import Layers
from nbfilterd.scoring.clues import Clues, Floats

_STRENGTH = 0.3
"""Robinson's s, for the average."""

_SILENT_CLUES = 10
"""Added to a message's length, so that a handful of clues cannot give a full average."""

_ONE_MESSAGE = 500
"""Clues added to what was read of each kind, so that the first lessons are not infinitely lopsided."""


class _Levelling(Struct, frozen=True):
    """Some clues' average levels off at `most`, once their mean is past `typical`."""

    most: float
    typical: float

    def gain(self, total: float, length: int) -> float:
        width = self.typical * (length + _SILENT_CLUES)
        return self.most * (math.tanh(total / width) / total if total else 1 / width)


_SEEN_ONCE = _Levelling(0.4, 0.03)
"""A near copy of one lesson has hundreds of clues that only it holds, yet that lesson may have been misfiled."""

_SEEN_AGAIN = _Levelling(1.0, 0.15)


class _Term(Struct, frozen=True):
    """One term of the average."""

    by_clue: Floats
    totals: list[float]  # of those, by message
    gains: list[float]  # what each message's total is multiplied by


def averages(clues: Clues, layers: Layers) -> list[float]:
    """One for each message."""
    once, again = (map(mul, term.totals, term.gains, strict=True) for term in _terms(clues, layers))
    return list(map(add, once, again, strict=True))


def parts(clues: Clues, layers: Layers) -> Floats:
    """What each clue adds to its message's average."""
    found: Floats = np.sum(
        [it.by_clue * np.repeat(it.gains, clues.spans.sizes) for it in _terms(clues, layers)], axis=0
    )
    return found


def _terms(clues: Clues, layers: Layers) -> list[_Term]:
    """Each clue's log odds count by how one-sided and how rare it is."""
    bad, good = _odds(clues, layers)
    sides = (bad - good) / (bad + good)
    weighed = np.log(bad / good) * sides * sides / np.sqrt(clues.seen)
    once = weighed * (clues.seen == 1.0)
    return [_levelled(once, clues, _SEEN_ONCE), _levelled(weighed - once, clues, _SEEN_AGAIN)]


def _levelled(by_clue: Floats, clues: Clues, levelling: _Levelling) -> _Term:
    totals = clues.spans.sums(by_clue)
    return _Term(by_clue, totals, list(map(levelling.gain, totals, clues.lengths, strict=True)))


def _odds(clues: Clues, layers: Layers) -> tuple[Floats, Floats]:
    """Two numbers for each clue that stand as f(w) to 1 - f(w), as if as much spam as ham had been read.

    A clue is likelier to have been met in the kind of which more was read, so meeting it there says less.
    """
    spam_read = ham_read = _ONE_MESSAGE
    for model in layers.models:
        spam_read, ham_read = spam_read + model.spam_clues, ham_read + model.ham_clues
    imbalance = spam_read / ham_read
    bad = clues.bad * (max(layers.spam, 1) / max(layers.ham, 1) / imbalance)
    certainty = clues.spam * (2 / _STRENGTH * imbalance**-0.5) + clues.ham * (2 / _STRENGTH * imbalance**0.5)
    doubt = (bad + clues.good) / certainty
    return bad + doubt, clues.good + doubt
