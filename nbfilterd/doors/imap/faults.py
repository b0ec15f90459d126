"""Tell a server's refusals apart: no to this request, not now, or not this message. No sockets."""

import imaplib
import math
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

FIRST_THROTTLE_SECONDS = 4.0
MAX_THROTTLE_SECONDS = 300.0
MAX_SUGGESTED_SECONDS = 3600.0
"""A throttled account waits twice as long each time, or for as long as the server suggests."""

FIRST_REFETCH_SECONDS = 10.0
MAX_REFETCH_SECONDS = 6 * 3600.0
"""A message that could not be fetched is asked for again, after twice as long each time."""

MAX_STRIKES = 3
_CALM_SECONDS = 60

_THROTTLING = re.compile(
    r"is throttled|\[THROTTLED]|backoff time|(bandwidth|rate) limit|too many (requests|commands|simultaneous)", re.I
)
_LIMIT_CODES = re.compile(r"\[(OVERQUOTA|LIMIT)]", re.I)  # in answer to a change, these mean a full mailbox
_SUGGESTION = re.compile(r"backoff time: *(\d{1,12}) *milli", re.I)
_DAMAGE = re.compile(r"fetch failed|internal error|corrupt", re.I)

Spot = tuple[str, int, int]
"""A folder, its UIDVALIDITY, and a UID."""


class Refused(imaplib.IMAP4.error):
    """The server said no, and the connection is still good."""


class Throttled(ConnectionError):
    """The server wants to be left alone for a while. It says nothing about any message."""


class HungUp(ConnectionError):
    """The server left during a fetch, as Dovecot does at a damaged message. Try again with the same Setbacks."""


def is_throttling(answer: str) -> bool:
    return bool(_THROTTLING.search(answer) or _LIMIT_CODES.search(answer))


@contextmanager
def refusals() -> Iterator[None]:
    """Around a command. A NO or BAD becomes Refused or Throttled."""
    try:
        yield
    except imaplib.IMAP4.abort:
        raise
    except imaplib.IMAP4.error as fault:
        raise (Throttled if _THROTTLING.search(str(fault)) else Refused)(str(fault)) from None


def give_up(fault: ConnectionError, seconds: float) -> None:
    raise fault


class Setbacks:
    """What has gone wrong with an account lately. It outlives the connections.

    `rest` waits out a throttle for so many seconds, or raises.
    """

    def __init__(self, rest: Callable[[ConnectionError, float], None] = give_up) -> None:
        self.rest = rest
        self.strikes: Counter[Spot] = Counter()  # how often the server has hung up on each message
        self.prefers_login = False  # to AUTHENTICATE PLAIN
        self._pause, self._paused_until = 0.0, -math.inf
        self._refetch_pause, self._refetch_at = FIRST_REFETCH_SECONDS, -math.inf

    def pause_after(self, fault: ConnectionError) -> float:
        """In seconds. A server that hangs up and blames no message is taken to be throttling us."""
        if isinstance(fault, HungUp) and _DAMAGE.search(str(fault)):
            return 0.0
        is_calm = time.monotonic() > self._paused_until + _CALM_SECONDS
        self._pause = FIRST_THROTTLE_SECONDS if is_calm else min(2 * self._pause, MAX_THROTTLE_SECONDS)
        suggested = _SUGGESTION.search(str(fault))
        seconds = max(self._pause, min(int(suggested[1]) / 1000, MAX_SUGGESTED_SECONDS) if suggested else 0)
        self._paused_until = time.monotonic() + seconds
        return seconds

    def end_throttle(self) -> None:
        self._paused_until = -math.inf

    def note_unfetched(self) -> None:
        """For a message that has failed for the first time."""
        self._refetch_pause = FIRST_REFETCH_SECONDS
        self._refetch_at = time.monotonic() + self._refetch_pause

    def begin_refetch(self) -> bool:
        """False if it is too soon. Each message that the server hangs up on gets one more chance."""
        if time.monotonic() < self._refetch_at:
            return False
        self._refetch_pause = min(2 * self._refetch_pause, MAX_REFETCH_SECONDS)
        self._refetch_at = time.monotonic() + self._refetch_pause
        self.strikes = Counter({spot: min(count, MAX_STRIKES - 1) for spot, count in self.strikes.items()})
        return True
