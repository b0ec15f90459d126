"""One line per event, as `event key=value ...`. No value can break the line or reach the terminal as a control code."""

import logging
import re
from collections.abc import Callable
from functools import lru_cache

logger = logging.getLogger("nbfilterd")
write: Callable[[int, str], None] = logger.log
"""Takes a level and a line. The daemon puts its own here."""

MAX_VALUE_LENGTH = 500
_is_plain = re.compile(r"[\w.@+:/-]+", re.ASCII).fullmatch


def printable(text: str) -> str:
    """Text from mail or users, safe for a terminal: control and direction codes are shown as escapes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


@lru_cache(maxsize=256)  # most values come again and again
def _quoted(text: str) -> str:
    return text if _is_plain(text) else '"' + printable(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def _emit(level: int, event: str, fields: dict[str, object]) -> None:
    if logger.isEnabledFor(level):
        pairs = [f"{key}={_quoted(str(value)[:MAX_VALUE_LENGTH])}" for key, value in fields.items()]
        write(level, " ".join([event, *pairs]))


def info(event: str, **fields: object) -> None:
    _emit(logging.INFO, event, fields)


def warning(event: str, **fields: object) -> None:
    _emit(logging.WARNING, event, fields)


def error(event: str, **fields: object) -> None:
    _emit(logging.ERROR, event, fields)


def cause(fault: BaseException) -> str:
    """An exception as one phrase for a log line."""
    return f"{type(fault).__name__}: {fault}".removesuffix(": ")
