"""Whether the daemon as a whole is serving mail, for /healthz. The answer names no message and no user."""

import time

from nbfilterd.config import Config
from nbfilterd.config.doors import Door
from nbfilterd.daemon.doors import doors_of
from nbfilterd.daemon.processes.board import Board

OVERLOAD_SECONDS = 5.0
"""How long the check goes on failing after mail was deferred for our own load."""

_SILENT_SECONDS = 3.0


def trouble(board: Board, config: Config, can_judge: bool, is_store_away: bool) -> str | None:
    now = time.monotonic()
    doors = {name: door.settings for name, door in doors_of(config).items() if door.is_for_workers}
    if is_store_away:
        return "the store cannot be read; the log says why"
    if not can_judge:
        return "scoring fails; the log says why"
    if doors and not any(
        is_on and beat > now - _SILENT_SECONDS for is_on, beat in zip(board.serving, board.beats, strict=True)
    ):
        return "no worker is taking mail"
    for name, door in doors.items():
        if isinstance(door, Door) and sum(board.connections[name]) >= door.max_connections:
            return f"the {name} door turns clients away: it has max_connections"
    if (overloaded_at := max(board.overloaded_at)) and overloaded_at > now - OVERLOAD_SECONDS:
        return "mail is being deferred for want of time or room; the log says why"
    return None
