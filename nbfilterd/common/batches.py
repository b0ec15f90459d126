"""`itertools.batched`, which Python 3.11 lacks."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")

USUAL_SIZE = 500
"""Few enough for the keys of one query, and for one transaction."""


def batches(items: Iterable[T], size: int = USUAL_SIZE) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
