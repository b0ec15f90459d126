"""Read many of a source's messages on every core, setting aside those that cannot be read."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from nbfilterd.common.domain import Label
from nbfilterd.common.parallel import Work, on_every_core
from nbfilterd.mail.wrappers import lesson_identity
from nbfilterd.sources import Item, Skip, Unreadable

_BYTES_AT_ONCE = 4 << 20


def read_all[R](items: Iterable[Item], work: Work[bytes, R]) -> Iterator[R | Unreadable]:
    return on_every_core(partial(_read_some, Item.read, work), items)


class Surveyed[R](NamedTuple):
    label: Label
    item: Item
    identity: bytes
    detail: R
    has_both_labels: bool


def survey[R](
    items: Mapping[Label, Sequence[Item]], glance: Callable[[bytes], R]
) -> tuple[list[Surveyed[R]], list[tuple[Item, Unreadable]]]:
    """The messages, each with what `glance` makes of it, and the items that hold none or are marked deleted."""
    labelled = [(label, item) for label, group in items.items() for item in group]
    work = partial(_read_some, _unless_deleted, lambda raws: [(lesson_identity(raw), glance(raw)) for raw in raws])
    results = list(zip(labelled, on_every_core(work, [item for _, item in labelled]), strict=True))
    found = [(label, item, *result) for (label, item), result in results if not isinstance(result, Unreadable)]
    labels = Counter(known for known, _ in {(known, label) for label, _, known, _ in found})
    unreadable = [(item, result) for (_, item), result in results if isinstance(result, Unreadable)]
    return [Surveyed(*each, labels[each[2]] > 1) for each in found], unreadable


def _unless_deleted(item: Item) -> bytes:
    raw = item.read()
    if item.is_deleted(raw):
        raise Unreadable(Skip.DELETED)
    return raw


def _read_some[R](read: Callable[[Item], bytes], work: Work[bytes, R], items: list[Item]) -> list[R | Unreadable]:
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
