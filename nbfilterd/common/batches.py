"""Work in batches, and mix groups evenly."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

USUAL_SIZE = 500
"""Few enough for the keys of one query, and for one transaction."""


def batches[T](items: Iterable[T], size: int = USUAL_SIZE) -> Iterator[list[T]]:
    """Unlike `itertools.batched`, it reserves no room ahead, so a size may stand for no limit."""
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def interleaved[T](groups: Iterable[Sequence[T]]) -> list[T]:
    """Each group in its own order, and in the same proportion all the way through."""
    placed = (((place + 0.5) / len(group), each) for group in groups for place, each in enumerate(group))
    return [each for _, each in sorted(placed, key=lambda pair: pair[0])]
