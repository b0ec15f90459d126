"""Rows on their way to the store. Mail never waits for them: they gather in memory, and the supervisor writes them."""

import asyncio
import pickle
from collections.abc import Callable
from typing import Any, NamedTuple

from nbfilterd.common import log, metrics
from nbfilterd.common.domain import StoreUnavailable
from nbfilterd.engine.core import Engine

WRITE_SECONDS = 0.5
MAX_UNWRITTEN_BYTES = 32 << 20
"""In each process. While the store or the supervisor is away, further rows are dropped."""

_BATCH_ROWS = 500

Writer = Callable[[Engine, list[Any]], object]


class Batch(NamedTuple):
    writer: Writer
    rows: bytes  # pickled, so that their size is known


class Journal:
    def __init__(self) -> None:
        self._rows: dict[Writer, list[object]] = {}
        self._batches: list[Batch] = []
        self._bytes = 0
        self._writing = asyncio.Lock()

    def add(self, writer: Writer, row: object) -> None:
        (rows := self._rows.setdefault(writer, [])).append(row)
        if len(rows) >= _BATCH_ROWS:
            self._seal()

    def put(self, batches: list[Batch]) -> None:
        for batch in batches:
            if self._bytes < MAX_UNWRITTEN_BYTES:
                self._batches.append(batch)
                self._bytes += len(batch.rows)
            else:
                metrics.ERRORS.labels("review").inc()

    def take(self) -> list[Batch]:
        self._seal()
        batches, self._batches, self._bytes = self._batches, [], 0
        return batches

    async def write(self, engine: Engine) -> None:
        """In order. What the store cannot take now is kept for the next time."""
        async with self._writing:
            self._seal()
            for batch in list(self._batches):
                try:
                    await asyncio.to_thread(batch.writer, engine, pickle.loads(batch.rows))
                except StoreUnavailable:  # whoever follows the models has logged it
                    return
                except Exception as fault:  # it would fail again, and hold up the rest
                    log.error("upkeep-failed", cause=log.cause(fault))
                    metrics.ERRORS.labels("upkeep").inc()
                self._bytes -= len(self._batches.pop(0).rows)

    def _seal(self) -> None:
        rows, self._rows = self._rows, {}
        self.put([Batch(writer, pickle.dumps(some)) for writer, some in rows.items()])
