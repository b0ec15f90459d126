"""From the occurrences of tokens in messages to what scorers read: distinct clues, and a vector of length 1."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from operator import sub

import numpy as np
from msgspec import Struct

from nbfilterd.tokens.forms import SCATTER, Group
from nbfilterd.tokens.tokens import FEATURE_BITS, Keys, Tokens

SMALL_GROUP = 30
"""A group of features is scaled as if it had this many more, so that a tiny one does not count as a whole."""

_SPARE_BITS = np.array(32 - FEATURE_BITS, np.uint32)


class TokenGroups(Struct, frozen=True):
    """One message's tokens, by what they are for."""

    words: Group
    clues: tuple[Group, ...]
    features: tuple[tuple[float, Group], ...]  # each with its share of the vector's squared length

    @property
    def all_features(self) -> list[Group]:
        return [group for _, group in self.features]


def tokens_of(messages: Sequence[TokenGroups]) -> list[Tokens]:
    clues = [group for message in messages for group in message.clues]
    features = [group for message in messages for _, group in message.features]
    sizes = [sum(map(len, message.clues)) for message in messages]
    keys, bounds = np.concatenate(clues + features), list(accumulate([0, *sizes, *map(len, features)]))
    feature_indexes(keys[bounds[len(messages)] :])
    keys, bounds = _distinct(keys, bounds)
    found, first = [], len(messages)
    for number, message in enumerate(messages):
        edges = bounds[first : first + len(message.features) + 1]
        first += len(message.features)
        sizes = list(map(sub, edges[1:], edges, strict=False))
        values = np.array(_values(message, sizes), np.float32).repeat(sizes)
        own_clues = keys[bounds[number] : bounds[number + 1]]
        found.append(Tokens(own_clues, message.words, keys[edges[0] : edges[-1]], values))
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


def _values(message: TokenGroups, sizes: list[int]) -> list[float]:
    """For each group, the value that scales it alone, and the whole to length 1."""
    squares, total = [], 0.0
    for (share, _), size in zip(message.features, sizes, strict=True):
        squares.append(square := share / (size + SMALL_GROUP))
        total += square * size
    return [math.sqrt(square / total) for square in squares]
