"""Limits on guessing passwords. Attempts are counted in memory, and neither a password nor a name is stored.

Whoever can use up a name's guesses can keep its owner out. So one client gets only a part of them, and a client at
which the owner has signed in is bound by nothing but its own mistakes.
"""

import time
from collections import deque
from ipaddress import ip_address, ip_network
from typing import NamedTuple

WINDOW_SECONDS = 15 * 60
MAX_PER_NAME_AND_CLIENT = 5
MAX_PER_NAME = 20
MAX_PER_CLIENT = 30
MAX_IN_ALL = 1000
"""Failed attempts within the window. The last, with MAX_FAMILIAR, also bounds the memory that they take."""

MAX_FAMILIAR = 5000
"""So many pairs of a user and a client that gave their password are remembered."""


class Attempt(NamedTuple):
    at: float
    user: str
    name: str  # the user's, without a domain, which a server may ignore
    client: str


class Guesses:
    """An attempt counts from its start, so that many at once gain nothing."""

    def __init__(self) -> None:
        self._attempts: deque[Attempt] = deque()
        self._familiar: dict[tuple[str, str], None] = {}  # the latest last

    def begin(self, user: str, address: str) -> Attempt | None:
        """None if there have been too many."""
        attempt = Attempt(time.monotonic(), user, user.partition("@")[0], _network(address))
        while self._attempts and self._attempts[0].at < attempt.at - WINDOW_SECONDS:
            self._attempts.popleft()
        if self._is_one_too_many(attempt):
            return None
        self._attempts.append(attempt)
        return attempt

    def excuse(self, attempt: Attempt) -> None:
        """It does not count, as when nobody could say whether it was right."""
        if attempt in self._attempts:
            self._attempts.remove(attempt)

    def accept(self, attempt: Attempt) -> None:
        """It was right. That vouches for the client with this very user, and with no namesake in another domain."""
        self.excuse(attempt)
        self._familiar.pop(pair := (attempt.user, attempt.client), None)
        self._familiar[pair] = None
        if len(self._familiar) > MAX_FAMILIAR:
            del self._familiar[next(iter(self._familiar))]

    def _is_one_too_many(self, attempt: Attempt) -> bool:
        names = [each.name for each in self._attempts if each.client == attempt.client]
        if len(names) >= MAX_PER_CLIENT or names.count(attempt.name) >= MAX_PER_NAME_AND_CLIENT:
            return True
        return (attempt.user, attempt.client) not in self._familiar and (
            len(self._attempts) >= MAX_IN_ALL
            or sum(each.name == attempt.name for each in self._attempts) >= MAX_PER_NAME
        )


def _network(address: str) -> str:
    """One IPv6 client has a whole /64."""
    try:
        parsed = ip_address(address)
    except ValueError:
        return ""
    is_v4 = parsed.version == 4 or getattr(parsed, "ipv4_mapped", None)
    return str(parsed if is_v4 else ip_network((int(parsed), 64), strict=False))
