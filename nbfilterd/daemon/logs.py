"""Send the log to standard error."""

import logging
import os
import time
from contextlib import suppress
from functools import lru_cache

from nbfilterd.common import log

_TIME_FORMAT = "" if "JOURNAL_STREAM" in os.environ else "%Y-%m-%dT%H:%M:%S%z "  # the journal keeps the time itself


def set_up(level: str) -> None:
    logging.basicConfig(format=f"{_TIME_FORMAT and '%(asctime)s'}%(levelname)s %(message)s", datefmt=_TIME_FORMAT)
    log.logger.setLevel(level.upper())
    log.write = _write


def _write(level: int, line: str) -> None:
    """In one call, so that two processes' lines never mix. `logging` would add a twentieth to a message's cost."""
    with suppress(OSError):
        os.write(2, f"{_opening(level, int(time.time()))}{line}\n".encode())


@lru_cache(maxsize=4)
def _opening(level: int, second: int) -> str:
    return f"{time.strftime(_TIME_FORMAT, time.localtime(second))}{logging.getLevelName(level)} "
