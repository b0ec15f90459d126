"""Header syntax: fields, encoded words (RFC 2047) and parameters (RFC 2231). Never raises on bad mail."""

import binascii
import re
from collections.abc import Iterable
from itertools import groupby
from urllib.parse import unquote_to_bytes

from nbfilterd.mail.charsets import decode
from nbfilterd.mail.encodings import decode_base64
from nbfilterd.mail.limits import MAX_CONTENT_FIELD, MAX_HEADER_REPEATS, MAX_STRAY_LINES
from nbfilterd.mail.visible import visible

_WINDOW_BYTES = 1 << 20
_NAME = rb"[!-9;-~]{1,100}+"
_COLON = rb"[ \t]{0,9}+:(?!//)"
_VALUE = rb"[^\n]*+(?:\n[ \t][^\n]*+)*+"
_FIELD = re.compile(rb"\n(%b)%b(%b)" % (_NAME, _COLON, _VALUE))
_FIRST_FIELD = re.compile(rb"(>?From [^\n]*+\n)?(%b%b)?" % (_NAME, _COLON))
_OTHER_LINE = re.compile(rb"\n(?![ \t]|%b%b)" % (_NAME, _COLON))
# One stray line between two fields is a badly folded value, and does not end the header.
_STRAY_LINE = re.compile(rb"[^\r\n][^\n]*+\n(?=%b%b)" % (_NAME, _COLON))
_BLANK_LINE = re.compile(rb"\r?\n")
_LAST_LINE = re.compile(rb"\n\r?\n")
_ENCODED_WORD = re.compile(rb"=\?([\w.:-]{1,40})(?:\*[\w-]{1,20})?\?([bBqQ])\?([^?]*+)\?=(?:\s+(?==\?))?")
_PARAMETER = re.compile(rb'[;\s]([\w-]{1,40})(?:\*(\d{1,3}))?(\*)?\s{0,9}=\s*+(?:"((?:[^"\\]|\\.)*+)"?|([^;\s]*+))')


def split_fields(block: bytes) -> list[tuple[bytes, bytes]]:
    """Each name and its value, still folded. Lines that are no field are skipped."""
    return _FIELD.findall(b"\n" + block)


def only_fields(block: bytes, names: Iterable[str]) -> bytes:
    """The first few fields of each name, out of a header that is too long to be read whole."""
    room = dict.fromkeys((b"\n%b:" % name.encode() for name in names), MAX_HEADER_REPEATS)
    kept = []
    for start in range(0, len(block), _WINDOW_BYTES):  # so that the whole is never copied
        window = (block[start - 1 : start] or b"\n") + block[start : start + _WINDOW_BYTES + MAX_CONTENT_FIELD]
        lowered, found = window.lower(), []
        for opening in room:
            at = -1
            while room[opening] and 0 <= (at := lowered.find(opening, at + 1)) < _WINDOW_BYTES:
                found.append(at)
                room[opening] -= 1
        fields = (_FIELD.match(window, at, at + MAX_CONTENT_FIELD) for at in sorted(found))
        kept += [field[0][1:] + b"\n" for field in fields if field]
    return b"".join(kept)


def header_end(raw: bytes, start: int, end: int) -> int:
    """Where the body starts: after a blank line, or at the first line that belongs to no header."""
    first = _FIRST_FIELD.match(raw, start, end)
    at = max(start, first.end(1)) if first else start
    for _ in range(MAX_STRAY_LINES if first and first[2] else 0):
        other = _OTHER_LINE.search(raw, at, end)
        at = other.end() if other else end
        if not (stray := _STRAY_LINE.match(raw, at, end)):
            break
        at = stray.end()
    else:
        if first and first[2] and (last := _LAST_LINE.search(raw, at, end)):
            return last.end()
    blank = _BLANK_LINE.match(raw, at, end)
    return blank.end() if blank else at


def decode_value(value: bytes, charset: str = "") -> str:
    """One line of text. Raw 8-bit bytes are read in `charset`, which is the body's."""
    pieces: list[tuple[str | None, bytes]] = []
    position = 0
    for word in _ENCODED_WORD.finditer(value):
        if word.start() > position:
            pieces.append((None, value[position : word.start()]))
        data = decode_base64(word[3]) if word[2] in b"bB" else binascii.a2b_qp(word[3], header=True)
        pieces.append((word[1].decode().lower(), data))
        position = word.end()
    pieces.append((None, value[position:]))
    # Senders cut words in the middle of a character, so neighbours in one charset are decoded together.
    runs = ((label, b"".join(data for _, data in run)) for label, run in groupby(pieces, lambda piece: piece[0]))
    return visible("".join(decode(data, label) if label else _decode_raw(data, charset) for label, data in runs))


def _decode_raw(data: bytes, charset: str) -> str:
    if b"\x1b$" in data:
        return decode(data, "iso-2022-jp")
    return data.decode() if data.isascii() else decode(data, charset)


def parameters(value: bytes) -> dict[bytes, bytes]:
    """The parameters of a Content-Type or Content-Disposition, those of RFC 2231 joined and turned into UTF-8."""
    plain: dict[bytes, bytes] = {}
    sections: dict[bytes, dict[int, bytes]] = {}
    labels: dict[bytes, str] = {}
    for name, number, is_encoded, quoted, bare in _PARAMETER.findall(value):
        name, data = name.lower(), quoted or bare
        if not number and not is_encoded:
            plain.setdefault(name, data)
            continue
        if is_encoded and data.count(b"'") >= 2:
            label, _, data = data.split(b"'", 2)
            labels[name] = label.decode("latin-1").lower()
        sections.setdefault(name, {})[int(number or 0)] = unquote_to_bytes(data) if is_encoded else data
    for name, numbered in sections.items():
        plain[name] = decode(b"".join(numbered[n] for n in sorted(numbered)), labels.get(name, "")).encode()
    return plain
