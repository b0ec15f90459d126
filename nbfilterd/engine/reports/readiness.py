"""What a new install still lacks before it sorts mail."""

from typing import NamedTuple

from nbfilterd.common.domain import SHARED, Label, Verdict
from nbfilterd.engine.core import Engine
from nbfilterd.engine.reports.status import users_sorted_alone
from nbfilterd.store import activity


class Readiness(NamedTuple):
    has_door: bool
    spam: int  # lessons, of those that judge this user's mail
    ham: int
    needed: int
    sorted_users: int  # while the shared model lacks lessons: those whose own make up for that

    @property
    def lacks_lessons(self) -> bool:
        return min(self.spam, self.ham) < self.needed

    @property
    def is_complete(self) -> bool:
        return self.has_door and not self.lacks_lessons


def readiness(engine: Engine, user: str) -> Readiness:
    config, layers = engine.config, engine.models.current(user).layers
    has_door = any((config.milter, config.lmtp, config.smtp, config.spamd, config.imap))
    if not has_door:  # another daemon on this store may have one
        with engine.store.reading() as connection:
            has_door = any(day[each] for day in activity.by_day(connection, SHARED, 2).values() for each in Verdict)
    found = Readiness(has_door, layers.spam, layers.ham, config.scoring.min_lessons, 0)
    if user == SHARED and found.lacks_lessons:
        return found._replace(sorted_users=users_sorted_alone(engine, {Label.SPAM: layers.spam, Label.HAM: layers.ham}))
    return found
