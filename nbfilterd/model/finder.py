"""Find many keys among very many. numpy's search takes one at a time, and waits for memory at each of its steps."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

_Keys = NDArray[np.integer[Any]]

_WORTH_A_DIRECTORY = 50_000  # keys
_KEYS_PER_BUCKET = 4  # at most, on average


class Finder:
    """Searches sorted keys. A directory is made once searching without one has cost about as much as making it."""

    def __init__(self, keys: _Keys) -> None:
        self._keys = keys
        self._asked = 0
        self._directory: _Directory | None = None

    def places(self, wanted: _Keys) -> NDArray[np.intp]:
        """Where each wanted key is, if it is there. Otherwise any place, which may be past the end."""
        if self._directory is None:
            self._asked += len(wanted)
            if not _WORTH_A_DIRECTORY <= len(self._keys) <= self._asked * 10:
                return self._keys.searchsorted(wanted)
            self._directory = _Directory.of(self._keys)
        shift, starts, halves = self._directory
        at: NDArray[np.intp] = starts.take(wanted >> shift, mode="clip").astype(np.intp)
        for half, keys_ahead in halves:  # a binary search in each key's own bucket, all in step
            at += (keys_ahead.take(at, mode="clip") < wanted) * half
        return at


class _Directory(NamedTuple):
    """Keys are hashes, so few have the same top bits. Those that do are a bucket."""

    shift: int
    starts: NDArray[np.uint32]  # of the buckets
    halves: list[tuple[int, _Keys]]  # enough to cross the fullest bucket

    @classmethod
    def of(cls, keys: _Keys) -> Self:
        bits = (len(keys) // _KEYS_PER_BUCKET).bit_length()
        shift = max(int(keys[-1]).bit_length() - bits, 0)
        starts = keys.searchsorted(np.arange(1 << bits, dtype=keys.dtype) << shift)
        fullest = int(np.diff(starts, append=len(keys)).max())
        halves = [1 << power for power in reversed(range((fullest - 1).bit_length()))]
        return cls(shift, starts.astype(np.uint32), [(half, keys[half - 1 :]) for half in halves])
