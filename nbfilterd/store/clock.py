"""The store's memory of the time, so that a wrong clock destroys nothing.

Writers note the time. A long leap ahead is kept as a gap, in which nothing ages: whether the clock was wrong or the
machine was off, the worst that follows is that old things stay longer. While the clock is behind, rows get the latest
time that was noted, so they keep their order. Once the clock is taken to be right again, rows that are dated after it
are moved back. This covers the columns `learned_at` and `seen_at` of every table.
"""

import time
from typing import Annotated, Any

import msgspec
from sqlalchemy import Column, Connection, func, select, update

from nbfilterd.common import log
from nbfilterd.common.domain import DAY
from nbfilterd.store import settings
from nbfilterd.store.schema import lessons, metadata

GRAIN_SECONDS = 60
"""The time is noted this often, and clocks that differ by less are in step."""

LEAP_SECONDS = 8 * DAY
"""A longer time with no write is a gap. A clock that stays behind for this long is right after all."""

_CREEP = 0.01  # of real time: the store's time still moves on, and yet the clock catches up with it
_MAX_GAPS = 50
_MOMENTS = ("learned_at", "seen_at")


class Clock(msgspec.Struct, frozen=True):
    latest: Annotated[float, msgspec.Meta(le=1e11)]
    gaps: tuple[tuple[float, float], ...] = ()  # oldest first
    behind_since: float | None = None

    def ago(self, seconds: float, now: float) -> float:
        """The moment before which a row is older than this."""
        moment = now - seconds
        for start, end in reversed(self.ahead_to(now).gaps):
            if moment < end and start < now:
                moment -= min(end, now) - start
        return max(moment, 0)

    def ahead_to(self, now: float) -> Clock:
        gaps = self.gaps
        if now > self.latest + LEAP_SECONDS:
            gaps = (*gaps, (self.latest, now))
        if len(gaps) > _MAX_GAPS:
            gaps = ((gaps[0][0], gaps[1][1]), *gaps[2:])
        return Clock(max(now, self.latest), gaps)


def load(connection: Connection) -> Clock:
    try:
        return msgspec.json.decode(settings.get(connection, settings.CLOCK) or "", type=Clock)
    except msgspec.MsgspecError:  # never noted
        return Clock(connection.execute(select(func.max(lessons.c.learned_at))).scalar() or time.time())


def now(connection: Connection) -> float:
    """The time to write in a row."""
    clock, wall = load(connection), time.time()
    crept = 0 if clock.behind_since is None else min(wall - clock.behind_since, LEAP_SECONDS) * _CREEP
    return max(wall, clock.latest + crept)


def ago(connection: Connection, seconds: float) -> float:
    return load(connection).ago(seconds, time.time())


def note(connection: Connection) -> None:
    clock, wall = load(connection), time.time()
    noted = _after_going_back(connection, clock, wall) if wall < clock.latest - GRAIN_SECONDS else clock.ahead_to(wall)
    if wall > clock.latest + LEAP_SECONDS:
        log.warning("clock-leapt", days=round((wall - clock.latest) / DAY), effect="nothing ages by them")
    settings.put(connection, settings.CLOCK, msgspec.json.encode(noted).decode())


def _after_going_back(connection: Connection, clock: Clock, wall: float) -> Clock:
    if clock.behind_since is not None and 0 <= wall - clock.behind_since < LEAP_SECONDS:
        return clock
    columns = [column for table in metadata.sorted_tables for column in table.c if column.name in _MOMENTS]
    last = max(clock.latest, *(connection.execute(select(func.max(each))).scalar() or 0 for each in columns))
    # It is back from a leap if all that was written since fits between the leap's start and now.
    leap = next(((start, end) for start, end in clock.gaps if start - GRAIN_SECONDS <= wall - (last - end) < end), None)
    if leap is not None and wall < leap[1]:
        first_wrong = leap[1] - GRAIN_SECONDS
    elif clock.behind_since is not None and wall > clock.behind_since:
        first_wrong = wall
    else:
        log.warning("clock-behind", seconds=round(clock.latest - wall), effect="new rows get the store's latest time")
        return Clock(last, clock.gaps, behind_since=wall)
    for column in columns:
        _move_back(connection, column, first_wrong, last - wall)
    return Clock(wall, tuple(gap for gap in clock.gaps if gap[1] < min(wall, first_wrong)))


def _move_back(connection: Connection, column: Column[Any], since: float, seconds: float) -> None:
    connection.execute(update(column.table).where(column >= since).values({column: column - seconds}))
