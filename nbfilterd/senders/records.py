"""What the lessons under one of a sender's keys come to: for each user, and for the site."""

from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple

from msgspec import Struct

LEAST_REPORTERS = 3
"""Fewer users cannot make a sender's name bad for the others."""


class SenderRecord(NamedTuple):
    """One user's lessons."""

    spam: int = 0
    ham: int = 0
    heard_spam: int = 0  # those that count for the site
    heard_ham: int = 0
    junked_at: float = 0.0  # the latest corrections
    rescued_at: float = 0.0


class SiteRecord(Struct, frozen=True):
    """All users' lessons together."""

    ham: int
    has_heard_ham: bool
    has_corrections: bool
    reporters: tuple[str, ...]  # whose spam lessons the site hears, up to LEAST_REPORTERS
    junkers: tuple[str, ...]  # the same, of those who made a correction


class SenderRecords(dict[str, SenderRecord]):
    """By user. Thousands may know one sender, so they are added up once. Do not change it after that."""

    __slots__ = ("_site",)
    _site: SiteRecord

    @classmethod
    def of(cls, by_user: Mapping[str, SenderRecord]) -> SenderRecords:
        return by_user if isinstance(by_user, cls) else cls(by_user)

    @property
    def site(self) -> SiteRecord:
        if not hasattr(self, "_site"):
            reporters = [user for user, record in self.items() if record.heard_spam]
            self._site = SiteRecord(
                ham=sum(record.ham for record in self.values()),
                has_heard_ham=any(record.heard_ham for record in self.values()),
                has_corrections=any(record.junked_at or record.rescued_at for record in self.values()),
                reporters=tuple(reporters[:LEAST_REPORTERS]),
                junkers=tuple(islice((user for user in reporters if self[user].junked_at), LEAST_REPORTERS)),
            )
        return self._site
