"""Read many of a source's messages on every core, setting aside those that cannot be read."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from nbfilterd.engine.parallel import Work, on_every_core
from nbfilterd.sources import Item, Skip, Unreadable

T = TypeVar("T")
R = TypeVar("R")


def read_all(items: Iterable[Item], digest: Callable[[bytes], T], finish: Work[T, R]) -> Iterator[R | Unreadable]:
    """`digest` is given each message alone, as one may be huge, and `finish` what it made of several."""
    return _read_all(items, lambda item: digest(item.read()), finish)


def survey(items: Iterable[Item], glance: Callable[[bytes], T]) -> Iterator[T | Unreadable]:
    """What `glance` makes of each message that is not marked deleted."""

    def look(item: Item) -> T:
        raw = item.read()
        if item.is_deleted(raw):
            raise Unreadable(Skip.DELETED)
        return glance(raw)

    return _read_all(items, look, list)


def _read_all(items: Iterable[Item], read: Callable[[Item], T], finish: Work[T, R]) -> Iterator[R | Unreadable]:
    def work(chunk: list[Item]) -> list[R | Unreadable]:
        found: list[T | Unreadable] = []
        for item in chunk:
            try:
                found.append(read(item))
            except Unreadable as why:
                found.append(why)
        finished = iter(finish([each for each in found if not isinstance(each, Unreadable)]))
        return [each if isinstance(each, Unreadable) else next(finished) for each in found]

    return on_every_core(work, items)
