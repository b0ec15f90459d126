"""Erase the records of recent mail that are past their time or their number."""

import socket
import time

from sqlalchemy import Connection

from nbfilterd.common import log
from nbfilterd.common.domain import DAY
from nbfilterd.config import Config
from nbfilterd.engine.core import Engine
from nbfilterd.engine.deliveries.moves import GIVE_UP_SECONDS
from nbfilterd.store import clock, retention
from nbfilterd.store.retention import Doomed

REVIEWS_SECONDS = 2
TRACES_SECONDS = 120
"""How often each kind is looked through, at the most."""

_REST = 200  # times as long as a look has kept the processor busy


class Trimmer:
    """Call `step` often. It does nothing until it is time or the config changes, and then erases a batch a call."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._config: Config | None = None
        self._reviews_at = self._traces_at = 0.0
        self._doomed: list[Doomed] = []
        self._must_scrub = False

    def step(self) -> None:
        store, config, now = self._engine.store, self._engine.config, time.monotonic()
        if config is not self._config:
            self._config, self._reviews_at, self._traces_at, self._doomed = config, now, now, []
        if not self._doomed and now >= self._reviews_at:
            began = time.thread_time()
            with store.reading() as connection:
                self._doomed = self._find(connection, config, with_traces=now >= self._traces_at)
            self._reviews_at = now + max(REVIEWS_SECONDS, _REST * (time.thread_time() - began))
            self._traces_at = now + TRACES_SECONDS if now >= self._traces_at else self._traces_at
        if self._doomed:
            with store.writing() as connection:
                for doomed in self._doomed:
                    doomed.erase_some(connection)
            with store.reading() as connection:
                self._doomed = [doomed for doomed in self._doomed if doomed.has_any(connection)]
        if self._must_scrub and not self._doomed:
            store.scrub()
            self._must_scrub = False
            log.info("review-records-erased", cause="review is off")

    def finish(self) -> None:
        """Every batch that is due, for a command."""
        self.step()
        while self._doomed:
            self.step()

    def _find(self, connection: Connection, config: Config, with_traces: bool) -> list[Doomed]:
        web, settings = config.web if config.web and config.web.review else None, config.store
        if web:
            found = retention.old_reviews(connection, clock.ago(connection, web.keep_days * DAY), web.max_records)
        else:
            found = retention.all_reviews(connection, socket.gethostname()) if with_traces else []
            self._must_scrub |= any(doomed.has_any(connection) for doomed in found)
        if with_traces:
            days = max(settings.trace_days, web.keep_days if web else 0)
            found += [
                retention.old_deliveries(
                    connection, clock.ago(connection, settings.trace_days * DAY), settings.max_traces
                ),
                retention.old_stays(connection, clock.ago(connection, days * DAY), settings.max_traces),
                retention.old_move_requests(clock.ago(connection, GIVE_UP_SECONDS)),
            ]
        return [doomed for doomed in found if doomed.has_any(connection)]
