"""From the occurrences of tokens in messages to what scorers read: distinct clues, and a vector of length 1."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from operator import sub
from typing import NamedTuple

import numpy as np

from nbfilterd.tokens.forms import SCATTER, Group
from nbfilterd.tokens.tokens import FEATURE_BITS, Keys, Tokens

SMALL_GROUP = 30
"""A group of features is scaled as if it had this many more, so that a tiny one does not count as a whole."""

_SPARE_BITS = np.array(32 - FEATURE_BITS, np.uint32)


class Plan(NamedTuple):
    """One message's tokens, by what they are for."""

    words: Group
    clues: tuple[Group, ...]
    features: tuple[tuple[float, Group], ...]  # each with its share of the vector's squared length

    @property
    def all_features(self) -> list[Group]:
        return [group for _, group in self.features]


def tokens_of(plans: Sequence[Plan]) -> list[Tokens]:
    clues: list[Group] = []
    features: list[Group] = []
    sizes = [0]
    for plan in plans:
        clues += plan.clues
        features += plan.all_features
        sizes.append(sum(map(len, plan.clues)))
    keys, bounds = np.concatenate(clues + features), list(accumulate([*sizes, *map(len, features)]))
    feature_indexes(keys[bounds[len(plans)] :])
    keys, bounds = _distinct(keys, bounds)
    found, first = [], len(plans)
    for number, plan in enumerate(plans):
        groups = bounds[first : first + len(plan.features) + 1]
        first += len(plan.features)
        sizes = list(map(sub, groups[1:], groups))
        values = np.array(_values(plan, sizes), np.float32).repeat(sizes)
        found.append(
            Tokens(keys[bounds[number] : bounds[number + 1]], plan.words, keys[groups[0] : groups[-1]], values)
        )
    return found


def feature_indexes(keys: Keys) -> Keys:
    """Turns them into indexes in place."""
    keys *= SCATTER
    keys >>= _SPARE_BITS
    return keys


def _distinct(keys: Keys, bounds: list[int]) -> tuple[Keys, list[int]]:
    """Each run of keys sorted and without repeats, and the new bounds of the runs."""
    is_first = np.empty(len(keys) + 1, np.bool_)
    for start, end in pairwise(bounds):
        keys[start:end].sort()
    np.not_equal(keys[1:], keys[:-1], is_first[1:-1])
    starts = np.array(bounds)
    is_first[starts] = True
    places = is_first[:-1].nonzero()[0]
    return keys.take(places), places.searchsorted(starts).tolist()


def _values(plan: Plan, sizes: list[int]) -> list[float]:
    """For each group, the value that scales it alone, and the whole to length 1."""
    squares, total = [], 0.0
    for (share, _), size in zip(plan.features, sizes, strict=True):
        squares.append(square := share / (size + SMALL_GROUP))
        total += square * size
    return [math.sqrt(square / total) for square in squares]
