"""Find things in a message's bytes without parsing it. Works on LF and CRLF alike, and never raises."""

import re
from functools import cache

MAX_HEADER_BYTES = 256 * 1024
"""Header fields are looked for in this much of a message."""

FIELD_VALUE = rb"[ \t]*:(.*+(?:\n[ \t].*+)*+)"
"""A pattern for what follows a field's name, folded lines included. Possessive, or each line costs memory."""

_WRAPPING = re.compile(rb"(?:\xef\xbb\xbf)?(?:>?From (?![ \t]*:).*\n)?")
_BLANK_LINE = re.compile(rb"\n\r?\n")


def wrapping_length(raw: bytes) -> int:
    """How many leading bytes belong to the file and not the message: a byte order mark and an mbox From_ line."""
    found = _WRAPPING.match(raw)
    return found.end() if found else 0


def unwrap(raw: bytes) -> bytes:
    return raw[wrapping_length(raw) :]


def header_length(raw: bytes) -> int:
    """Where the first blank line starts; the message's length if it has none."""
    if raw.startswith((b"\n", b"\r\n")):
        return 0
    blank = _BLANK_LINE.search(raw)
    return blank.start() + 1 if blank else len(raw)


def split(raw: bytes) -> tuple[bytes, bytes]:
    """The header block, and the rest from its blank line on."""
    end = header_length(raw)
    return raw[:end], raw[end:]


def header_values(raw: bytes, *names: str) -> list[bytes]:
    """The undecoded values of every field with one of these names, in the message's order."""
    start = unwrap(raw[:MAX_HEADER_BYTES])
    return [value.strip() for value in _fields_named(names).findall(b"\n" + start[: header_length(start)])]


@cache
def _fields_named(names: tuple[str, ...]) -> re.Pattern[bytes]:
    return re.compile(rb"\n(?:%b)%b" % ("|".join(map(re.escape, names)).encode(), FIELD_VALUE), re.IGNORECASE)
