"""Sparse sums of integers by key. Counts, weights and the changes to both are all kept this way.

Integers make every sum exact in any order, so taking a lesson out leaves no trace of it.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nbfilterd.model.finder import Finder

Keys = NDArray[np.integer[Any]]
Values = NDArray[np.int64]

_TIER_RATIO = 20
"""The newest tier is merged into the one before once it is more than this part of its size."""

_INSERT_RATIO = 5
"""A tally this many times smaller than another is sooner inserted into it than merged with it."""


class Tally(NamedTuple):
    """Keys are sorted and unique, and no value is zero. Neither array is ever changed."""

    keys: Keys
    values: Values

    @classmethod
    def counting(cls, keys: Sequence[Keys], unit: int) -> Self:
        """`unit` for each time that a key occurs."""
        joined = np.concatenate(keys)
        joined.sort()
        bounds = run_bounds(joined)
        return cls(joined.take(bounds[:-1]), (bounds[1:] - bounds[:-1]) * unit)

    @classmethod
    def summing(cls, key_runs: Sequence[Keys], value_runs: Sequence[Values]) -> Self:
        """The sum of the values beside each key. Fastest when each run of keys is sorted."""
        keys = np.concatenate(key_runs)
        order = keys.argsort(kind="stable")  # a merge of the sorted runs
        keys = keys.take(order)
        running = np.zeros(len(keys) + 1, np.int64)
        np.concatenate(value_runs).take(order).cumsum(out=running[1:])  # may wrap around, which the differences undo
        del order
        bounds = run_bounds(keys)
        running = running.take(bounds)
        return cls.without_zeros(keys.take(bounds[:-1]), running[1:] - running[:-1])

    @classmethod
    def without_zeros(cls, keys: Keys, values: Values) -> Self:
        return cls(keys, values) if values.all() else cls(keys[values != 0], values[values != 0])

    @classmethod
    def of_dense(cls, dense: NDArray[np.integer[Any]]) -> Self:
        keys = np.flatnonzero(dense != 0)
        return cls(keys.astype(np.uint32), dense[keys].astype(np.int64))

    @property
    def size(self) -> int:
        return len(self.keys)

    def take(self, keys: Keys, finder: Finder | None = None) -> Values:
        """The value of each key, zero where there is none. Fastest with sorted keys."""
        if not self.size:
            return np.zeros(len(keys), np.int64)
        keys = keys.astype(self.keys.dtype, copy=False)  # or numpy would convert the whole tally instead
        at = finder.places(keys) if finder else self.keys.searchsorted(keys)
        values: Values = self.values.take(at, mode="clip") * (self.keys.take(at, mode="clip") == keys)
        return values

    def equals(self, other: Tally) -> bool:
        return np.array_equal(self.keys, other.keys) and np.array_equal(self.values, other.values)


EMPTY = Tally(np.zeros(0, np.uint32), np.zeros(0, np.int64))


def add(tallies: Iterable[Tally]) -> Tally:
    filled = [tally for tally in tallies if tally.size]
    if len(filled) < 2:
        return filled[0] if filled else EMPTY
    if len(filled) == 2 and filled[0].size > _INSERT_RATIO * filled[1].size:
        return _insert(*filled)
    return Tally.summing([tally.keys for tally in filled], [tally.values for tally in filled])


def _insert(large: Tally, small: Tally) -> Tally:
    """Their sum, at little more than the cost of copying the large one."""
    at = large.keys.searchsorted(small.keys.astype(large.keys.dtype, copy=False))
    is_new = large.keys.take(at, mode="clip") != small.keys
    at += is_new.cumsum() - is_new  # from places in the large one to places in the sum
    is_old = np.ones(large.size + np.count_nonzero(is_new), bool)
    is_old[at] = ~is_new
    keys, values = np.empty(len(is_old), large.keys.dtype), np.zeros(len(is_old), np.int64)
    keys[is_old], values[is_old] = large
    keys[at] = small.keys
    values[at] = sums = values.take(at) + small.values
    return Tally(keys, values) if sums.all() else Tally.without_zeros(keys, values)


def run_bounds(keys: Keys) -> NDArray[np.intp]:
    """Where each run of equal keys starts, and where the last ends."""
    is_bound = np.empty(len(keys) + 1, bool)
    is_bound[0] = is_bound[-1] = True
    np.not_equal(keys[1:], keys[:-1], out=is_bound[1:-1])
    return is_bound.nonzero()[0]


class Tier:
    def __init__(self, tally: Tally) -> None:
        self.tally, self.finder = tally, Finder(tally.keys)
        self.derived: Any = None  # what a scorer has worked out from it, kept for as long as the tier lives


class TieredTally(NamedTuple):
    """A tally that is cheap to add to: a few tiers, each much smaller than the one before."""

    tiers: tuple[Tier, ...] = ()

    def plus(self, change: Tally) -> TieredTally:
        if not change.size:
            return self
        tiers = list(self.tiers)
        while tiers and change.size * _TIER_RATIO > tiers[-1].tally.size:
            change = add([tiers.pop().tally, change])
        return TieredTally((*tiers, Tier(change)) if change.size else tuple(tiers))

    def take(self, keys: Keys) -> Values:
        values = None
        for tier in self.tiers:
            more = tier.tally.take(keys, tier.finder)
            values = more if values is None else values + more
        return EMPTY.take(keys) if values is None else values

    def total(self) -> Tally:
        return add(tier.tally for tier in self.tiers)
