"""Limits on guessing passwords. Attempts are counted in memory, and neither a password nor a name is stored."""

import time
from collections import deque
from ipaddress import ip_address, ip_network
from typing import NamedTuple

WINDOW_SECONDS = 15 * 60
MAX_PER_USER = 5
MAX_PER_CLIENT = 30
MAX_IN_ALL = 1000
"""Failed attempts within the window. The last also bounds the memory that they take."""


class Attempt(NamedTuple):
    at: float
    user: str
    client: str


class Guesses:
    """An attempt counts from its start, so that many at once gain nothing."""

    def __init__(self) -> None:
        self._attempts: deque[Attempt] = deque()

    def begin(self, user: str, address: str) -> Attempt | None:
        """None if there have been too many. A server may ignore a name's domain, so that is left out here too."""
        attempt = Attempt(time.monotonic(), user.partition("@")[0], _network(address))
        while self._attempts and self._attempts[0].at < attempt.at - WINDOW_SECONDS:
            self._attempts.popleft()
        if (
            len(self._attempts) >= MAX_IN_ALL
            or sum(each.user == attempt.user for each in self._attempts) >= MAX_PER_USER
            or sum(each.client == attempt.client for each in self._attempts) >= MAX_PER_CLIENT
        ):
            return None
        self._attempts.append(attempt)
        return attempt

    def excuse(self, attempt: Attempt) -> None:
        """It was right, or nobody could say."""
        if attempt in self._attempts:
            self._attempts.remove(attempt)


def _network(address: str) -> str:
    """One IPv6 client has a whole /64."""
    try:
        parsed = ip_address(address)
    except ValueError:
        return ""
    is_v4 = parsed.version == 4 or getattr(parsed, "ipv4_mapped", None)
    return str(parsed if is_v4 else ip_network((int(parsed), 64), strict=False))
