"""SpamAssassin's wrapper: a report, and then the message that it is about.

Anybody can send one. So it is only for learning that the message inside stands for the whole; both are judged.
"""

from nbfilterd.mail.encodings import decode_transfer
from nbfilterd.mail.identity import identity
from nbfilterd.mail.mime import Tree
from nbfilterd.mail.raw import MAX_HEADER_BYTES, header_values, unwrap


def wrapped_message(tree: Tree) -> bytes:
    """Empty unless the message has a wrapper's two parts, and the sender of the message inside."""
    parts = tree.root.children
    if (
        len(parts) != 2
        or not parts[1].is_original
        or (tree.root.type, parts[0].type) != ("multipart/mixed", "text/plain")
    ):
        return b""
    inner = decode_transfer(tree.raw[parts[1].body : parts[1].end], parts[1].encoding)
    return inner if _sender(inner) == _sender(tree.raw) else b""


def lesson_identity(raw: bytes) -> bytes:
    """One for a message, wrapped or bare. The start of a long message is enough."""
    inner = wrapped_message(Tree(unwrap(raw))) if raw.find(b"x-spam-type", 0, MAX_HEADER_BYTES) >= 0 else b""
    return identity(inner or raw)


def _sender(raw: bytes) -> list[bytes]:
    return b"".join(header_values(raw, "From")[:1]).split()
