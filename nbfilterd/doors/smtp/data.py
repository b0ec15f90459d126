"""A message as it travels after DATA, with no sockets: dots are doubled at line starts, and a lone one ends it."""

import io
import re
from collections.abc import Iterator

PIECE_BYTES = 256 * 1024

_END = b"\r\n.\r\n"
# Some servers take a bare LF for a line end. A lone dot after one is doubled too, or it could end the message there.
_DOT_TO_DOUBLE = re.compile(rb"\n\.(?:(?<=\r\n\.)|(?![^\r\n]))")


class DataReader:
    """Reads a piece at a time and never a line, so lines may have any length. Only CRLF ends a line."""

    def __init__(self, max_bytes: int) -> None:
        self._limit = max_bytes
        self._held = b"\r\n"  # the end of the DATA command, so that the first line is like any other
        self._command_bytes = len(self._held)
        self._kept = io.BytesIO()  # which grows in place, and hands its bytes over without a copy

    def feed(self, data: bytes) -> bytes | None:
        """Once the message has ended: the bytes that follow it."""
        window = self._held + data
        has_dots = b"." in window and _DOT_TO_DOUBLE.search(window) is not None  # most pieces need no further look
        if has_dots and (end := window.find(_END)) >= 0:
            self._keep(window[: end + 2].replace(b"\r\n.", b"\r\n"))
            return window[end + len(_END) :]
        undecided = window.find(b"\r", 1 - len(_END))
        whole, self._held = (window, b"") if undecided < 0 else (window[:undecided], window[undecided:])
        self._keep(whole.replace(b"\r\n.", b"\r\n") if has_dots else whole)
        return None

    def message(self) -> bytes | None:
        """None if it was too large."""
        return self._kept.getvalue() if self._kept.tell() <= self._limit else None

    def _keep(self, piece: bytes) -> None:
        if piece and self._kept.tell() <= self._limit:
            self._kept.write(piece[self._command_bytes :])
            self._command_bytes = 0


def encode(raw: bytes) -> Iterator[bytes]:
    """The pieces to send after DATA, for a message that is empty or ends with CRLF."""
    start, before = 0, b"." if raw.startswith(b".") else b""
    while (cut := raw.find(b"\r\n", start + PIECE_BYTES)) >= 0:
        yield before + _double_dots(raw[start:cut])
        start, before = cut, b""
    yield before + _double_dots(raw[start:]) + b".\r\n"


def _double_dots(piece: bytes) -> bytes:
    return _DOT_TO_DOUBLE.sub(b"\n..", piece) if b"." in piece else piece
