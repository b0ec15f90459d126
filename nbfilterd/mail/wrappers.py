"""SpamAssassin's wrapper: a report, and then the message that it is about.

Anybody can send one. So it is only for learning that the message inside stands for the whole; both are judged.
"""

from nbfilterd.mail import limits
from nbfilterd.mail.encodings import decode_transfer
from nbfilterd.mail.identity import identity
from nbfilterd.mail.mime import Tree
from nbfilterd.mail.raw import MAX_HEADER_BYTES, header_values, unwrap

MAX_IDENTIFIED_BYTES = 3 * MAX_HEADER_BYTES
"""Room for both headers and the report. The daemon takes an identity where other mail waits, so it must be quick."""


def wrapped_message(tree: Tree) -> bytes:
    """Empty unless the message has a wrapper's two parts, and the sender of the message inside."""
    parts = tree.root.children
    if (
        len(parts) != 2
        or not parts[1].is_original
        or (tree.root.type, parts[0].type) != ("multipart/mixed", "text/plain")
    ):
        return b""
    start, end, encoding = parts[1].body, parts[1].end, parts[1].encoding
    if encoding in ("base64", "quoted-printable"):  # decoding can take many times the size in memory
        end = min(end, start + limits.MAX_BODY_BYTES)
    inner = decode_transfer(tree.raw[start:end], encoding)
    return inner if _sender(inner) == _sender(tree.raw) else b""


def lesson_identity(raw: bytes) -> bytes:
    """One for a message, wrapped or bare. The start of a long message is enough."""
    may_be_wrapper = raw.find(b"x-spam-type", 0, MAX_HEADER_BYTES) >= 0
    inner = wrapped_message(Tree(unwrap(raw[:MAX_IDENTIFIED_BYTES]))) if may_be_wrapper else b""
    return identity(inner or raw)


def _sender(raw: bytes) -> list[bytes]:
    return b"".join(header_values(raw, "From")[:1]).split()
