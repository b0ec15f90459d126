"""What an invitation (iCalendar, RFC 5545) shows to the person invited. Never raises."""

import binascii
import re

from nbfilterd.mail.charsets import decode

_FOLD = re.compile(rb"\r?\n[ \t]")
_SHOWN = re.compile(
    rb'^(SUMMARY|DESCRIPTION|LOCATION|COMMENT|URL|ATTACH|CONFERENCE|X-ALT-DESC)((?:;(?:[^":\n]++|"[^"\n]*+")*+)?):(.*)',
    re.IGNORECASE | re.MULTILINE,
)
_ESCAPE = re.compile(r"\\([nN,;\\])")
_MAX_PAGES = 3


def events_in(data: bytes, charset: str) -> tuple[str, list[str]]:
    """Its text, and the descriptions that it gives in HTML. A line may be folded inside a character."""
    lines: list[str] = []
    pages: list[str] = []
    for name, parameters, value in _SHOWN.findall(_FOLD.sub(b"", data)):
        if b"BASE64" in parameters.upper():
            continue
        value = binascii.a2b_qp(value) if b"QUOTED-PRINTABLE" in parameters.upper() else value
        text = _ESCAPE.sub(lambda found: "\n" if found[1] in "nN" else found[1], decode(value, charset))
        (pages if name.upper() == b"X-ALT-DESC" or "</" in text else lines).append(text)
    return "\n".join(lines), pages[:_MAX_PAGES]
