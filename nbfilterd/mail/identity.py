"""A message's identity: the same wherever the message is found, however it was saved or delivered.

Stores hold these hashes, so this function is frozen. Golden tests pin it.
"""

import re
from hashlib import blake2b

from nbfilterd.mail.raw import FIELD_VALUE, MAX_HEADER_BYTES, header_length, wrapping_length

BODY_WINDOW = 16 * 1024
"""Nothing further into the body than this has any effect."""

_BODY_BYTES_HASHED = 2048
_USUAL_REACH = 3500  # which mostly holds those
_NAMES = (b"message-id", b"from", b"date", b"subject")
_FIELD = re.compile(rb"\n([!-9;-~]+)" + FIELD_VALUE)
# Folding and line splitting add whitespace, mbox quoting adds ">", and Postfix turns NUL into 0x80.
_CHANGED_IN_TRANSIT = b" \t\r\n\v\f>\x00\x80"


def identity(raw: bytes) -> bytes:
    start = wrapping_length(raw)
    raw = raw[start : start + MAX_HEADER_BYTES + BODY_WINDOW]
    end = min(header_length(raw), MAX_HEADER_BYTES)
    pieces = _FIELD.split(b"\n" + raw[:end])
    first_values = dict(zip(map(bytes.lower, pieces[-3::-3]), pieces[-2::-3], strict=True))
    parts = [first_values.get(name, b"").translate(None, _CHANGED_IN_TRANSIT) for name in _NAMES]
    for reach in (_USUAL_REACH, BODY_WINDOW):
        # Lines that are no field count as body: mail without headers has nothing else.
        body = b"".join(pieces[::3]) + raw[end : end + reach].replace(b"\r", b"")[: BODY_WINDOW // 2]
        body = body.translate(None, _CHANGED_IN_TRANSIT)
        if len(body) >= _BODY_BYTES_HASHED or end + reach >= len(raw):
            break
    parts.append(body[:_BODY_BYTES_HASHED])
    return blake2b(b"\n".join(parts), digest_size=16).digest()
