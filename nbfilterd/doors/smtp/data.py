"""A message as it travels after DATA, with no sockets: dots are doubled at line starts, and a lone one ends it."""

import re
from collections.abc import Callable, Iterator

PIECE_BYTES = 64 * 1024

_END = b"\r\n.\r\n"
# Some servers take a bare LF for a line end. A lone dot after one is doubled too, or it could end the message there.
_DOT_TO_DOUBLE = re.compile(rb"\n\.(?:(?<=\r\n\.)|(?![^\r\n]))")


class DataReader:
    """Reads a piece at a time and never a line, so lines may have any length. Only CRLF ends a line."""

    def __init__(self, max_bytes: int, keep: Callable[[bytes], object]) -> None:
        self._room, self._write = max_bytes, keep
        self._held = b"\r\n"  # the end of the DATA command, so that the first line is like any other
        self._command_bytes = len(self._held)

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

    @property
    def is_too_large(self) -> bool:
        return self._room < 0

    def _keep(self, piece: bytes) -> None:
        if piece:
            piece, self._command_bytes = piece[self._command_bytes :], 0
            self._room -= len(piece)
            if not self.is_too_large:
                self._write(piece)


def encode(raw: bytes) -> Iterator[bytes]:
    """The pieces to send after DATA, with a CRLF for a last line that has none, or the end would be missed."""
    start, before = 0, b"." if raw.startswith(b".") else b""
    while (cut := _cut_after(raw, start + PIECE_BYTES)) < len(raw):
        yield before + _double_dots(raw[start:cut])
        start, before = cut, b""
    yield before + _double_dots(raw[start:]) + (b".\r\n" if not raw or raw.endswith(b"\r\n") else _END)


def _cut_after(raw: bytes, place: int) -> int:
    """The next place that parts no dot from the line ends around it: just before one, or well clear of any."""
    line_end = raw.find(b"\n", place + 1, place + 6)
    return place + 4 if line_end < 0 else line_end - (raw[line_end - 1] == ord("\r"))


def _double_dots(piece: bytes) -> bytes:
    return _DOT_TO_DOUBLE.sub(b"\n..", piece) if b"." in piece else piece
