"""The messages that a user forwards as attachments, byte for byte, so that each keeps its identity."""

from collections.abc import Iterator

from nbfilterd.mail.encodings import decode_transfer
from nbfilterd.mail.fields import decode_value
from nbfilterd.mail.mime import Entity, Tree


def attached_messages(raw: bytes) -> list[bytes]:
    """Every message/rfc822 part and .eml file. What those have attached in turn stays inside them."""
    found = (decode_transfer(raw[part.body : part.end], part.encoding) for part in _outermost(Tree(raw).root))
    return [message for message in found if message.strip()]


def _outermost(entity: Entity) -> Iterator[Entity]:
    if entity.is_message or decode_value(entity.filename).lower().endswith(".eml"):
        yield entity
    else:
        for child in entity.children:
            yield from _outermost(child)
