"""Write the review page's records of verdicts, and erase those that are past their time."""

import socket
import time

from nbfilterd.common import log
from nbfilterd.common.domain import DAY
from nbfilterd.config.web import Web
from nbfilterd.engine.core import Engine
from nbfilterd.store import clock, reviews


def save_records(engine: Engine, records: list[reviews.Record]) -> None:
    with engine.store.writing() as connection:
        if (behind := clock.now(connection) - time.time()) > clock.GRAIN_SECONDS:
            records = [record._replace(seen_at=record.seen_at + behind) for record in records]
        reviews.save(connection, socket.gethostname(), records)


def trim_records(engine: Engine, settings: Web | None) -> bool:
    """Erase a batch, and say whether there is more. Without settings review is off, and all of them go."""
    with engine.store.reading() as connection:
        if settings:
            doomed = reviews.expired(connection, clock.ago(connection, settings.keep_days * DAY), settings.max_records)
        else:
            doomed = reviews.kept_by(connection, socket.gethostname())
        if not reviews.has_any(connection, doomed):
            return False
    with engine.store.writing() as connection:
        reviews.erase_some(connection, doomed)
        if reviews.has_any(connection, doomed):
            return True
    if not settings:
        engine.store.scrub()
        log.info("review-records-erased", cause="review is off")
    return False
