"""How long to wait before the next look at an account: seconds while its user is about, and then within a budget."""

from math import ceil

SECONDS_PER_COMMAND = 6.7
"""An idle account's budget: nine commands a minute, or 13,000 a day. Hosted servers throttle busier clients."""

MIN_PAUSE_SECONDS = 4.0
MAX_PAUSE_SECONDS = 120.0
IDLE_AFTER_SECONDS = 100.0
INBOX_POLL_SECONDS = 12.0
"""How often an idle account's inbox is asked for news, where the server has no IDLE."""


def waits_after(commands: int, quiet_seconds: float, has_idle: bool) -> list[float]:
    """For a look that took so many commands, so long after the last activity. The next look follows the last wait.

    A wait costs two commands with IDLE, and without it one, which asks for the inbox's news.
    """
    eager = max(MIN_PAUSE_SECONDS, quiet_seconds / 2)
    longest = eager if quiet_seconds + eager < IDLE_AFTER_SECONDS else MAX_PAUSE_SECONDS
    if has_idle:
        return [min(longest, SECONDS_PER_COMMAND * (commands + 2))]
    polls = ceil(SECONDS_PER_COMMAND * commands / (INBOX_POLL_SECONDS - SECONDS_PER_COMMAND))
    return [min(longest, INBOX_POLL_SECONDS)] * max(1, min(polls, int(longest / INBOX_POLL_SECONDS)))
