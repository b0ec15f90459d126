"""What an attached file is. Its first bytes and its name decide how it opens, whatever type it is sent as."""

import re
from enum import Enum, auto

from nbfilterd.mail.encodings import decode_transfer
from nbfilterd.mail.fields import decode_value
from nbfilterd.mail.mime import Entity


class Format(Enum):
    TEXT = auto()
    PAGE = auto()  # HTML or SVG
    MESSAGE = auto()
    CALENDAR = auto()
    PDF = auto()


_SNIFFED_BYTES = 400
_STARTS = {
    Format.PDF: re.compile(rb"\s*+%PDF-"),
    Format.CALENDAR: re.compile(rb"\s*+BEGIN:VCALENDAR", re.IGNORECASE),
    Format.PAGE: re.compile(
        rb"\s*+(?:<\?xml[^>]*+>\s*+)?<(?:!doctype (?:html|svg)|html|head|body|meta|script|svg|div|p|a|table)\b", re.I
    ),
    Format.MESSAGE: re.compile(rb"(?:Received|Return-Path|Delivered-To|MIME-Version|Message-ID): ", re.IGNORECASE),
}
_NAMES = {
    **dict.fromkeys(("html", "htm", "shtml", "shtm", "xhtml", "xht", "hta", "svg"), Format.PAGE),
    **dict.fromkeys(("text/html", "application/xhtml+xml", "image/svg+xml"), Format.PAGE),
    **dict.fromkeys(("eml", "mht", "mhtml", "message/rfc822", "message/global"), Format.MESSAGE),
    **dict.fromkeys(("ics", "vcs", "text/calendar", "application/ics"), Format.CALENDAR),
    **dict.fromkeys(("pdf", "application/pdf"), Format.PDF),
    **dict.fromkeys(("txt", "url"), Format.TEXT),
}


def format_of(raw: bytes, entity: Entity) -> Format | None:
    """None for a file that is not opened."""
    start = decode_transfer(raw[entity.body : min(entity.end, entity.body + _SNIFFED_BYTES)], entity.encoding)
    start = start.removeprefix(b"\xef\xbb\xbf")
    for kind, pattern in _STARTS.items():
        if pattern.match(start):
            return kind
    extension = decode_value(entity.filename).rstrip(". ").rpartition(".")[2].lower() if entity.filename else ""
    is_text = entity.type.startswith(("text/", "multipart/", "message/"))
    return _NAMES.get(extension) or _NAMES.get(entity.type) or (Format.TEXT if is_text else None)
