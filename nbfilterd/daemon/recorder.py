"""Record what became of each copy. Mail never waits for this: copies gather in memory, and a thread writes them."""

import asyncio
from collections.abc import Iterable

from nbfilterd.common import metrics
from nbfilterd.common.domain import StoreUnavailable
from nbfilterd.engine.core import Engine
from nbfilterd.engine.deliveries.record import Copy, save_copies
from nbfilterd.engine.upkeep.records import Trimmer

SAVE_SECONDS = 0.5
MAX_UNSAVED_BYTES = 32 << 20
"""While the store is away, further copies are not recorded."""

_COPY_OVERHEAD_BYTES = 1000


class Recorder:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._trimmer = engine, Trimmer(engine)
        self._unsaved: list[Copy] = []
        self._unsaved_bytes = 0

    def add(self, copies: Iterable[Copy]) -> None:
        for copy in copies:
            if self._unsaved_bytes < MAX_UNSAVED_BYTES:
                self._unsaved.append(copy)
                self._unsaved_bytes += len(copy.message.packed_excerpt) + _COPY_OVERHEAD_BYTES
            else:
                metrics.ERRORS.labels("review").inc()

    async def save(self) -> None:
        """Write the new records, and when it is time erase the old ones."""
        copies, self._unsaved, self._unsaved_bytes = self._unsaved, [], 0
        try:
            if copies:
                await asyncio.to_thread(save_copies, self._engine, copies)
                copies = []
            await asyncio.to_thread(self._trimmer.step)
        except StoreUnavailable:  # the workers have logged it
            newer, self._unsaved, self._unsaved_bytes = self._unsaved, [], 0
            self.add(copies + newer)
