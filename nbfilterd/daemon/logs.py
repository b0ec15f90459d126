"""Send the log to standard error."""

import logging
import os

from nbfilterd.common.log import logger


def set_up(level: str) -> None:
    stamped = "" if "JOURNAL_STREAM" in os.environ else "%(asctime)s "  # the journal keeps the time itself
    logging.basicConfig(format=f"{stamped}%(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%S%z")
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    logging._srcfile = None  # the documented way to skip finding each line's caller
    logger.setLevel(level.upper())
