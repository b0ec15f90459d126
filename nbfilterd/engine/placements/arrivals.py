"""Who has just been sent mail, through any daemon's doors: for a watcher that the mail server does not tell."""

from sqlalchemy import select

from nbfilterd.engine.core import Engine
from nbfilterd.store import clock
from nbfilterd.store.schema import deliveries

_LAG_SECONDS = 5.0  # deliveries are recorded a little late, and by several clocks
_MAX_DELIVERIES = 10_000


class Arrivals:
    def __init__(self, engine: Engine) -> None:
        self._store = engine.store
        self._known: set[tuple[str, float]] = set()

    def new_recipients(self) -> set[str]:
        """Those since the last call. Call it every second or so."""
        with self._store.reading() as connection:
            is_recent = deliveries.c.seen_at > clock.now(connection) - _LAG_SECONDS
            recent = select(deliveries.c.user, deliveries.c.seen_at).where(is_recent).limit(_MAX_DELIVERIES)
            before, self._known = self._known, set(connection.execute(recent).tuples())
        return {user for user, _ in self._known - before}
