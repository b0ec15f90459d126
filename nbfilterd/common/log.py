"""One line per event, as `event key=value ...`. No value can break the line or reach the terminal as a control code."""

import logging
import re

logger = logging.getLogger("nbfilterd")

MAX_VALUE_LENGTH = 500
_is_plain = re.compile(r"[\w.@+:/-]+", re.ASCII).fullmatch


def printable(text: str) -> str:
    """Text from mail or users, safe for a terminal: control and direction codes are shown as escapes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def _quoted(value: object) -> str:
    text = str(value)[:MAX_VALUE_LENGTH]
    return text if _is_plain(text) else '"' + printable(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def _emit(level: int, event: str, fields: dict[str, object]) -> None:
    if logger.isEnabledFor(level):
        logger.log(level, " ".join([event, *[f"{key}={_quoted(value)}" for key, value in fields.items()]]))


def info(event: str, **fields: object) -> None:
    _emit(logging.INFO, event, fields)


def warning(event: str, **fields: object) -> None:
    _emit(logging.WARNING, event, fields)


def error(event: str, **fields: object) -> None:
    _emit(logging.ERROR, event, fields)


def cause(fault: BaseException) -> str:
    """An exception as one phrase for a log line."""
    return f"{type(fault).__name__}: {fault}".removesuffix(": ")
