"""Work out reputation from the lessons alone: to rebuild it, to prove it, and for a replay that has no store."""

from collections.abc import Collection
from itertools import groupby
from operator import attrgetter

from sqlalchemy import Connection

from nbfilterd.common.domain import SHARED, Label, Origin
from nbfilterd.common.parallel import Mapper
from nbfilterd.engine.judging.lookups import LoadedLookups
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.senders.records import SenderRecord
from nbfilterd.senders.reputation import lesson_keys
from nbfilterd.senders.sender import Sender, sender_of
from nbfilterd.store import lessons, reputation
from nbfilterd.store.reputation import REPUTATION, Row
from nbfilterd.tokens.spec import TokenizerSpec


def sender_keys(spec: TokenizerSpec, excerpt: Excerpt) -> tuple[int, ...]:
    """By the store's settings, not the config's, so that a change of those makes it all anew."""
    return lesson_keys(sender_of(excerpt, spec.authentication_hosts))


def wrong_rows(connection: Connection, spec: TokenizerSpec, mapper: Mapper) -> list[Row]:
    """Those that are missing, and those that no lesson accounts for. A lesson's are together."""
    every = lessons.everybodys(connection)
    excerpts = (packed for _, packed in lessons.with_excerpts(connection, every))
    found = zip(every, mapper(lambda some: [_keys_of_packed(spec, it) for it in some], excerpts), strict=True)
    expected = {reputation.row_of(key, lesson) for lesson, keys in found for key in keys}
    return sorted(reputation.everything(connection) ^ expected, key=attrgetter("user", "identity"))


def mend(connection: Connection, spec: TokenizerSpec, wrong: Collection[Row]) -> None:
    """From the lessons as they are now, which may be later than when the rows were found wrong."""
    reputation.discard(connection, wrong)
    for user, rows in groupby(wrong, attrgetter("user")):
        found = lessons.find(connection, user, {row.identity for row in rows})
        stored = lessons.with_excerpts(connection, found.values())
        reputation.put(connection, [(lesson, _keys_of_packed(spec, packed)) for lesson, packed in stored])


def _keys_of_packed(spec: TokenizerSpec, packed: bytes) -> tuple[int, ...]:
    try:
        return sender_keys(spec, Excerpt.unpack(packed))
    except ValueError:  # the check of the models reports it
        return ()


class ReplayedReputation:
    """Of one mailbox, in memory."""

    def __init__(self) -> None:
        self.lookups, self._time = LoadedLookups(), 0

    def add(self, sender: Sender, label: Label, origin: Origin, number: int = 1) -> None:
        """With -1, take a lesson out again."""
        self._time += 1
        found = self.lookups.find(REPUTATION, keys := lesson_keys(sender))
        for key in keys:
            fields = found.get(key, {}).get(SHARED, SenderRecord())._asdict()
            fields[label] = fields[f"heard_{label}"] = fields[label] + number
            if origin is Origin.CORRECTION:
                fields["junked_at" if label is Label.SPAM else "rescued_at"] = self._time if number > 0 else 0
            self.lookups.put(REPUTATION, key, {SHARED: SenderRecord(**fields)})
