"""The clues of several messages lie in one array, as a numpy call costs more than its work on one message."""

from itertools import compress
from operator import sub
from typing import Self

import numpy as np
from numpy.typing import NDArray


class Runs:
    """Where each message's items are."""

    __slots__ = ("_starts", "bounds", "sizes")

    def __init__(self, bounds: list[int]) -> None:
        self.bounds = bounds
        self.sizes: list[int] = list(map(sub, bounds[1:], bounds))
        self._starts = np.fromiter(compress(bounds, self.sizes), np.intp)  # reduceat takes no empty run

    @classmethod
    def among(cls, places: NDArray[np.intp], bounds: list[int]) -> Self:
        """What is left of the runs between these bounds, once only the items at these places are kept."""
        return cls(places.searchsorted(bounds).tolist())

    def sums(self, values: NDArray[np.float64]) -> list[float]:
        sums: list[float] = np.add.reduceat(values, self._starts).tolist()
        if len(sums) == len(self.sizes):
            return sums
        filled = iter(sums)
        return [next(filled) if size else 0.0 for size in self.sizes]
