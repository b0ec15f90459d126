"""Undo what carrying and saving do to bytes: transfer encodings, line ends, split lines and mbox quoting."""

import binascii
import re

_BASE64 = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
_NOT_BASE64 = bytes(set(range(256)) - set(_BASE64))
_QUOTED_FROM = re.compile(rb"^>+From ", re.MULTILINE)
_QUOTE_BEFORE_FROM = re.compile(rb"From (?<=>From )")  # quick, as "F" is rare where ">" is not
_PADDED_SOFT_BREAK = re.compile(rb"=[ \t]++(?=\r?\n)")
_LONGEST_LINE = 998


def as_sent(data: bytes) -> bytes:
    """The same bytes for every copy of a message, with LF line ends."""
    data = data.replace(b"\r", b"")
    if _QUOTE_BEFORE_FROM.search(data):
        data = _QUOTED_FROM.sub(b"From ", data)
    return _rejoin(data).replace(b"\0", b"\x80")  # as Dovecot serves it


def _rejoin(data: bytes) -> bytes:
    """Postfix breaks a line after 998 bytes, even inside a word, and goes on after a space."""
    pieces: list[bytes] = []
    taken = line = 0
    while (end := line + _LONGEST_LINE) < len(data):
        if (last_break := data.rfind(b"\n", line, end)) >= 0:
            line = last_break + 1
            continue
        if data.startswith(b"\n ", end):
            pieces.append(data[taken:end])
            taken = end + 2
        line = data.find(b"\n", end) + 1 or len(data)
    return b"".join([*pieces, data[taken:]]) if pieces else data


def decode_transfer(data: bytes, encoding: str) -> bytes:
    if encoding == "base64":
        return decode_base64(data)
    if encoding == "quoted-printable":
        return binascii.a2b_qp(_PADDED_SOFT_BREAK.sub(b"=", data))
    return data


def decode_base64(data: bytes) -> bytes:
    """Reads on through stray characters, missing padding and padding in the middle."""
    runs = data.translate(None, _NOT_BASE64).split(b"=")
    return b"".join(binascii.a2b_base64((run[:-1] if len(run) % 4 == 1 else run) + b"==") for run in runs if run)
