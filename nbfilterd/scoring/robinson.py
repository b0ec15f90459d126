"""Robinson's f(w) for each clue, joined by Fisher's method into I = (1 + H - S) / 2."""

import math
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from nbfilterd.config.scoring import Robinson
from nbfilterd.scoring.chi_square import log_tails
from nbfilterd.scoring.clues import Clues, Floats

_MOST_CERTAIN = 1e-6
"""No clue comes closer than this to 0 or 1, where its logarithm would drown all the others."""


class Indicator(Struct, frozen=True):
    i: float  # near 1 is spam
    h: float  # Q(-2 Σ ln f)
    s: float  # Q(-2 Σ ln(1 - f))
    log_odds: float  # of I, still exact where I rounds to 0 or 1


class Chosen(NamedTuple):
    """The clues that are far enough from 0.5 to count."""

    places: NDArray[np.intp]  # in the Clues
    f: Floats  # of those
    unseen: list[int]  # how many of each message's count too, with `assumed` for their f


def indicators(clues: Clues, options: Robinson) -> list[Indicator]:
    """One for each message."""
    places, f, unseen = choose(clues, options)
    spans = clues.spans.only(places)
    logs, logs_of_rest = spans.sums(np.log(f)), spans.sums(np.log(1.0 - f))
    log_assumed, log_of_rest = math.log(options.assumed), math.log(1 - options.assumed)
    return [
        _fisher(size + more, for_spam + more * log_assumed, for_ham + more * log_of_rest)
        for size, more, for_spam, for_ham in zip(spans.sizes, unseen, logs, logs_of_rest, strict=True)
    ]


def choose(clues: Clues, options: Robinson) -> Chosen:
    f = _probabilities(clues, options)
    deviations, unseen_deviation = np.abs(f - 0.5), abs(options.assumed - 0.5)
    is_chosen = deviations >= options.min_deviation
    unseen = list(clues.unseen) if unseen_deviation >= options.min_deviation else [0] * len(clues.unseen)
    if options.max_clues is not None:
        for message, span in enumerate(clues.spans.slices()):
            rivals = np.append(deviations[span], np.full(unseen[message], unseen_deviation))
            is_strong = (-rivals).argsort(kind="stable").argsort() < options.max_clues
            of_seen, of_unseen = np.split(is_strong, [len(deviations[span])])
            is_chosen[span] &= of_seen
            unseen[message] = int(of_unseen.sum())
    places = is_chosen.nonzero()[0]
    return Chosen(places, f.take(places), unseen)


def _probabilities(clues: Clues, options: Robinson) -> Floats:
    s, x, n, p = options.strength, options.assumed, clues.seen, clues.bad / (clues.bad + clues.good)
    f = (s * x + n * p) / (s + n)
    if options.smooth_below_share is not None:
        f = np.where(n < options.smooth_below_share * clues.lessons, f, p)
    return np.minimum(np.maximum(f, _MOST_CERTAIN), 1 - _MOST_CERTAIN)


def _fisher(clues: int, sum_of_logs: float, sum_of_logs_of_rest: float) -> Indicator:
    if not clues:
        return Indicator(0.5, 1.0, 1.0, 0.0)
    not_h, h = log_tails(-2 * sum_of_logs, clues)
    not_s, s = log_tails(-2 * sum_of_logs_of_rest, clues)
    log_odds = _log_of_sum(h, not_s) - _log_of_sum(not_h, s)
    h, s = math.exp(h), math.exp(s)
    return Indicator((1 + h - s) / 2, h, s, log_odds)


def _log_of_sum(one: float, other: float) -> float:
    return max(one, other) + math.log1p(math.exp(-abs(one - other)))
