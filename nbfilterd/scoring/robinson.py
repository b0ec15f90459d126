"""Robinson's f(w) for each clue, joined by Fisher's method into I = (1 + H - S) / 2."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbfilterd.config.scoring import Robinson
from nbfilterd.scoring.chi_square import log_tails
from nbfilterd.scoring.clues import Clues, Floats

_MOST_CERTAIN = 1e-6
"""No clue comes closer than this to 0 or 1, where its logarithm would drown all the others."""


class Indicator(NamedTuple):
    i: float  # near 1 is spam
    h: float  # Q(-2 Σ ln f)
    s: float  # Q(-2 Σ ln(1 - f))
    log_odds: float  # of I, still exact where I rounds to 0 or 1
    used: NDArray[np.intp]  # places in the Clues; those past their end are unseen clues, where `assumed` counts
    f: Floats  # of those


def indicator(clues: Clues, lessons: int, options: Robinson) -> Indicator:
    f = _probabilities(clues, lessons, options)
    if abs(options.assumed - 0.5) >= options.min_deviation:
        f = np.append(f, np.full(clues.unseen, options.assumed))
    deviations = np.abs(f - 0.5)
    used = (deviations >= options.min_deviation).nonzero()[0]
    if options.max_clues is not None:
        used = np.sort(used[np.argsort(-deviations[used], kind="stable")[: options.max_clues]])
    if not len(used):
        return Indicator(0.5, 1.0, 1.0, 0.0, used, f[:0])
    f = f.take(used)
    not_h, h = log_tails(-2 * float(np.add.reduce(np.log(f))), len(f))
    not_s, s = log_tails(-2 * float(np.add.reduce(np.log(1.0 - f))), len(f))
    log_odds = _log_of_sum(h, not_s) - _log_of_sum(not_h, s)
    h, s = math.exp(h), math.exp(s)
    return Indicator((1 + h - s) / 2, h, s, log_odds, used, f)


def _probabilities(clues: Clues, lessons: int, options: Robinson) -> Floats:
    seen, plain = clues.seen, clues.bad / (clues.bad + clues.good)
    f = (options.strength * options.assumed + seen * plain) / (options.strength + seen)
    if options.smooth_below_share is not None:
        f = np.where(seen < options.smooth_below_share * lessons, f, plain)
    return np.minimum(np.maximum(f, _MOST_CERTAIN), 1 - _MOST_CERTAIN)


def _log_of_sum(one: float, other: float) -> float:
    return max(one, other) + math.log1p(math.exp(-abs(one - other)))
