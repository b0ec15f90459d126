"""Labelled messages in the order in which to replay them: an index's order, or that of their arrival."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from typing import NamedTuple, Protocol

from nbfilterd.common.batches import interleaved
from nbfilterd.common.domain import Label, NbfilterdError
from nbfilterd.common.textfile import read_text
from nbfilterd.mail.raw import header_values
from nbfilterd.mail.wrappers import lesson_identity
from nbfilterd.sources import Item, Skip, Unreadable
from nbfilterd.sources.reading import survey

REPEAT = "a repeat of an earlier message"

_INDEX_LINE = re.compile(r"""["']?(spam|ham)["']?[\s,;|]++(.*[^\s,;|])[\s,;|]*""", re.IGNORECASE)
_NO_CONTENT = re.compile(r"#.*|[\s,;|]*")
_MAX_DATE_BYTES = 200


class LabelledMessage(NamedTuple):
    label: Label
    item: Item
    identity: bytes


class Labelled(Protocol):
    @property
    def label(self) -> Label: ...


def read_index(path: Path, complain: Callable[[Item, Unreadable], None] = lambda *_: None) -> list[LabelledMessage]:
    """Lines of `spam PATH` or `ham PATH`, the paths relative to the index.

    A file that holds no mail is complained of and counts as an empty message, so scores stay in step with the lines.
    """
    entries = []
    for number, line in enumerate(map(str.strip, read_text(path).split("\n")), 1):
        if _NO_CONTENT.fullmatch(line):
            continue
        if not (found := _INDEX_LINE.fullmatch(line)) or "\0" in line:
            raise NbfilterdError(f"{path}, line {number}: expected `spam PATH` or `ham PATH`, found {line[:60]!r}")
        file = str(path.parent / found[2].strip("\"'"))
        item = Item(file, file)
        try:
            raw = item.read()
        except Unreadable as why:
            if why.skip is Skip.UNREADABLE:
                raise NbfilterdError(f"{path}, line {number}: {file}: {why.detail}") from None
            complain(item, why)
            item, raw = Item(file, b""), b""
        entries.append(LabelledMessage(Label(found[1].lower()), item, lesson_identity(raw)))
    if not entries:
        raise NbfilterdError(f"{path}: lists no messages")
    return entries


def read_message(item: Item) -> bytes:
    try:
        return item.read() if item.holder != b"" else b""
    except Unreadable as why:
        raise NbfilterdError(f"{item.name} changed while it was being evaluated: {why}") from None


class Arrivals(NamedTuple):
    stream: list[LabelledMessage]
    skipped: Counter[str]  # by cause
    unreadable: list[tuple[Item, Unreadable]]


def in_arrival_order(items: Mapping[Label, Sequence[Item]]) -> Arrivals:
    """Each message once. Those that tell no time are spread evenly among the others, in the order given."""
    found, unreadable = survey(items, _arrival_time)
    distinct = {(each.label, each.identity): each for each in reversed(found)}  # the first of each
    first = [each for each in found if distinct[each.label, each.identity] is each]
    kept = mixed([LabelledMessage(each.label, each.item, each.identity) for each in first if not each.has_both_labels])
    skipped = Counter[str](why.skip for _, why in unreadable)
    skipped.update({REPEAT: len(found) - len(first), Skip.BOTH_LABELS: len(first) - len(kept)})
    times = {each.identity: each.detail for each in first if each.detail is not None}
    dated = sorted((entry for entry in kept if entry.identity in times), key=lambda entry: times[entry.identity])
    return Arrivals(
        interleaved([dated, [entry for entry in kept if entry.identity not in times]]), +skipped, unreadable
    )


def mixed[L: Labelled](examples: Sequence[L]) -> list[L]:
    """Spam and ham each in their own order, and in the same proportion all the way through."""
    return interleaved([each for each in examples if each.label is label] for label in Label)


def _arrival_time(raw: bytes) -> int | None:
    """The user's own server wrote the first Received. Date is the sender's word, and spam often lies."""
    stamps = [value.rpartition(b";")[2] for value in header_values(raw, "Received")] + header_values(raw, "Date")
    for stamp in stamps:
        try:
            if fields := parsedate_tz(stamp[:_MAX_DATE_BYTES].decode("latin-1")):
                return mktime_tz(fields)
        except ValueError, OverflowError:
            continue
    return None
