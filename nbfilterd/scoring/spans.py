"""The clues of several messages lie in one array, as a numpy call costs more than its work on one message."""

from itertools import accumulate, compress, pairwise
from operator import sub
from typing import Self

import numpy as np
from numpy.typing import NDArray


class Spans:
    """Where each message's items are in such an array. Only this class deals in offsets."""

    __slots__ = ("_bounds", "_starts", "sizes")

    def __init__(self, sizes: list[int]) -> None:
        self.sizes, self._bounds = sizes, list(accumulate(sizes, initial=0))
        self._starts = np.fromiter(compress(self._bounds, sizes), np.intp)  # reduceat takes no empty span

    def only(self, places: NDArray[np.intp]) -> Self:
        """Once only the items at these places are kept."""
        bounds = places.searchsorted(self._bounds).tolist()
        return type(self)(list(map(sub, bounds[1:], bounds, strict=False)))

    def slices(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self._bounds)]

    def sums(self, values: NDArray[np.float64]) -> list[float]:
        sums: list[float] = np.add.reduceat(values, self._starts).tolist()
        if len(sums) == len(self.sizes):
            return sums
        filled = iter(sums)
        return [next(filled) if size else 0.0 for size in self.sizes]
