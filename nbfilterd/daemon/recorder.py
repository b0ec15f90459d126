"""Keep verdicts for the review page. Mail never waits for this: records gather in memory, and a thread writes them."""

import asyncio
import time

from nbfilterd.common import metrics
from nbfilterd.common.domain import StoreUnavailable
from nbfilterd.config import Config
from nbfilterd.config.web import Web
from nbfilterd.engine.core import Engine
from nbfilterd.engine.reports.review import Record
from nbfilterd.engine.upkeep.records import save_records, trim_records

SAVE_SECONDS = 0.5
MAX_UNSAVED_BYTES = 32 << 20
"""While the store is away, further verdicts are not kept."""

_RECORD_OVERHEAD_BYTES = 500
_TRIM_SECONDS = 60
_SLACK_SHARE = 0.05  # of max_records: so many new records bring the next trimming forward


class Recorder:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._unsaved: list[Record] = []
        self._unsaved_bytes = 0
        self._trimmed_under: Config | None = None
        self._trim_at, self._room = 0.0, 0.0

    @property
    def settings(self) -> Web | None:
        """None while review is off."""
        web = self._engine.config.web
        return web if web and web.review else None

    def add(self, record: Record) -> None:
        if self._unsaved_bytes < MAX_UNSAVED_BYTES:
            self._unsaved.append(record)
            self._unsaved_bytes += len(record.excerpt) + len(record.searched) + _RECORD_OVERHEAD_BYTES
        else:
            metrics.ERRORS.labels("review").inc()

    async def save(self) -> None:
        """Write the new records, and when it is time erase the old ones: all of them, if review is off."""
        config, settings = self._engine.config, self.settings
        records, self._unsaved, self._unsaved_bytes = self._unsaved if settings else [], [], 0
        try:
            if records:
                await asyncio.to_thread(save_records, self._engine, records)
                self._room, records = self._room - len(records), []
            if config is not self._trimmed_under or (settings and (self._room < 0 or time.monotonic() > self._trim_at)):
                while await asyncio.to_thread(trim_records, self._engine, settings):
                    await asyncio.sleep(0.1)  # other writers poll for the lock
                self._trimmed_under, self._trim_at = config, time.monotonic() + _TRIM_SECONDS
                self._room = settings.max_records * _SLACK_SHARE if settings else 0
        except StoreUnavailable:  # the workers have logged it
            newer, self._unsaved, self._unsaved_bytes = self._unsaved, [], 0
            for record in records + newer:
                self.add(record)
