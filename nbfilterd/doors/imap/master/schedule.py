"""Whose mailbox to look at next. Pure: the caller gives the time.

People correct mail soon after it comes, and do several things at one sitting. So a user is looked at often after a
delivery or a change, and then less and less. When there are too many for that, everybody's wait grows in proportion.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass

MIN_PAUSE_SECONDS = 2.0
LOOKS_PER_SECOND = 5
"""Each is a login, which costs Dovecot a process. First looks are not held to this."""

FIRST_RETRY_SECONDS = 30.0
MAX_RETRY_SECONDS = 3600.0
"""For a mailbox that fails while others work."""

_FAILURES_OF_AN_OUTAGE = 3
_MAX_OUTAGE_PAUSE_SECONDS = 300.0


@dataclass
class _Turn:
    looked_at: float = -math.inf
    active_at: float = -math.inf
    retry_seconds: float = 0.0
    is_put_off: bool = False


class Schedule:
    def __init__(self, connections: int, rescan_seconds: float) -> None:
        self._connections, self._rescan_seconds = connections, rescan_seconds
        self._turns: dict[str, _Turn] = {}
        self._in_hand: dict[str, bool] = {}  # whether it is a first look
        self._failed: list[str] = []  # since a look last worked
        self._next_look_at = self._paused_until = -math.inf

    @property
    def is_outage(self) -> bool:
        """Whether the fault seems to be the server's, or the master user's, and no one mailbox's."""
        return len(self._failed) >= min(_FAILURES_OF_AN_OUTAGE, max(1, len(self._turns)))

    @property
    def has_seen_all(self) -> bool:
        return all(turn.looked_at > -math.inf for turn in self._turns.values())

    @property
    def is_busy(self) -> bool:
        return bool(self._in_hand)

    def set_logins(self, logins: Collection[str]) -> None:
        self._turns = {login: self._turns.get(login) or _Turn() for login in logins}

    def note_activity(self, login: str, now: float) -> None:
        if turn := self._turns.get(login):
            turn.active_at = now

    def begin(self, now: float) -> str | None:
        """The login to look at now, if any. Call `end` for it."""
        if now < self._paused_until or len(self._in_hand) >= (1 if self.is_outage else self._connections):
            return None
        free = {login: turn for login, turn in self._turns.items() if login not in self._in_hand}
        if self.is_outage and free:
            self._in_hand[oldest := min(free, key=lambda login: free[login].looked_at)] = False
            return oldest
        if now >= self._next_look_at:
            lateness = {login: self._lateness(turn, now) for login, turn in free.items() if turn.looked_at > -math.inf}
            if lateness and lateness[latest := max(lateness, key=lateness.__getitem__)] >= 1:
                self._in_hand[latest], self._next_look_at = False, now + 1 / LOOKS_PER_SECOND
                return latest
        # A first look may be day one, which is long, so half of the connections are kept for those who move mail.
        unseen = [login for login, turn in free.items() if turn.looked_at == -math.inf]
        if unseen and sum(self._in_hand.values()) < max(1, self._connections // 2):
            self._in_hand[first := max(unseen, key=lambda each: (not free[each].is_put_off, free[each].active_at))] = (
                True
            )
            return first
        return None

    def may_put_off(self, login: str) -> bool:
        return self._in_hand[login] and not self._turns[login].is_put_off

    def put_off(self, login: str) -> None:
        """In place of `end`: this first look is to be made again, after all the others."""
        del self._in_hand[login]
        self._turns.get(login, _Turn()).is_put_off = True

    def end(self, login: str, now: float, was_active: bool | None) -> None:
        """None: the look failed."""
        del self._in_hand[login]
        turn = self._turns.get(login, _Turn())
        turn.looked_at = now
        if was_active is None:
            if self.is_outage or not turn.retry_seconds:  # that a broken mailbox fails again says nothing of the rest
                self._failed.append(login)
            turn.retry_seconds = min(max(FIRST_RETRY_SECONDS, 2 * turn.retry_seconds), MAX_RETRY_SECONDS)
            if self.is_outage:
                self._paused_until = now + min(1.5 ** min(len(self._failed), 20), _MAX_OUTAGE_PAUSE_SECONDS)
            return
        for spared in self._turns.keys() & self._failed if self.is_outage else ():
            self._turns[spared].retry_seconds = MIN_PAUSE_SECONDS
        self._failed, turn.retry_seconds = [], 0.0
        if was_active:
            turn.active_at = now

    def _lateness(self, turn: _Turn, now: float) -> float:
        """The time since the last look, as a multiple of the time that there should be."""
        eager = max(MIN_PAUSE_SECONDS, (turn.looked_at - turn.active_at) / 2)
        return (now - turn.looked_at) / (turn.retry_seconds or min(eager, self._rescan_seconds))
