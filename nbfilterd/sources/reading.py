"""Read many of a source's messages on every core, setting aside those that cannot be read."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeVar

from nbfilterd.common.parallel import Work, on_every_core
from nbfilterd.sources import Item, Skip, Unreadable

R = TypeVar("R")

_BYTES_AT_ONCE = 4 << 20


def read_all(items: Iterable[Item], work: Work[bytes, R]) -> Iterator[R | Unreadable]:
    return on_every_core(partial(_read_some, Item.read, work), items)


def survey(items: Iterable[Item], glance: Callable[[bytes], R]) -> Iterator[R | Unreadable]:
    """What `glance` makes of each message that is not marked deleted."""
    return on_every_core(partial(_read_some, _unless_deleted, lambda raws: list(map(glance, raws))), items)


def _unless_deleted(item: Item) -> bytes:
    raw = item.read()
    if item.is_deleted(raw):
        raise Unreadable(Skip.DELETED)
    return raw


def _read_some(read: Callable[[Item], bytes], work: Work[bytes, R], items: list[Item]) -> list[R | Unreadable]:
    faults: dict[int, Unreadable] = {}
    results: list[R] = []
    raws: list[bytes] = []
    for place, item in enumerate(items):
        try:
            raws.append(read(item))
        except Unreadable as why:
            faults[place] = why
        if sum(map(len, raws)) > _BYTES_AT_ONCE:
            results, raws = results + work(raws), []
    done = iter(results + work(raws))
    return [faults[place] if place in faults else next(done) for place in range(len(items))]
