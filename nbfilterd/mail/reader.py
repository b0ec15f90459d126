"""From the bytes of a message to its Excerpt, in bounded time and memory. Bad mail never raises."""

from itertools import islice
from zlib import crc32

from nbfilterd.mail import limits
from nbfilterd.mail.body import Body
from nbfilterd.mail.excerpt import Excerpt, Part
from nbfilterd.mail.fields import decode_value
from nbfilterd.mail.headers import read_headers
from nbfilterd.mail.links import address_domain
from nbfilterd.mail.mime import Entity, Tree
from nbfilterd.mail.raw import MAX_HEADER_BYTES, unwrap

_ADDRESS_HEADERS = frozenset({"from", "sender", "reply-to", "to", "message-id"})
_FINGERPRINT_BYTES = 400


def read_excerpt(raw: bytes) -> Excerpt:
    raw = unwrap(raw)
    tree = Tree(raw)
    root, flaws = tree.root, tree.flaws
    entities = list(islice(root.walk(), limits.MAX_LISTED_PARTS))
    charset = next(filter(None, [entity.charset for entity in entities]), "")
    headers = read_headers(raw[: min(root.body, MAX_HEADER_BYTES)], charset, flaws)
    body = Body(raw, root, flaws)
    return Excerpt(
        headers=headers,
        domains=tuple([(name, address_domain(value)) for name, value in headers if name in _ADDRESS_HEADERS]),
        text=body.text,
        hidden=body.hidden,
        links=body.links,
        markup=body.markup,
        parts=tuple([_describe(raw, entity, charset) for entity in entities]),
        flaws=tuple(sorted(flaws)),
    )


def _describe(raw: bytes, entity: Entity, charset: str) -> Part:
    filename = decode_value(entity.filename, charset)[-limits.MAX_NAME :] if entity.filename else ""
    fingerprint = 0
    if entity.encoding == "base64" and not entity.type.startswith("text/"):
        start = raw[entity.body : min(entity.end, entity.body + 2 * _FINGERPRINT_BYTES)]
        fingerprint = crc32(b"".join(start.split())[:_FINGERPRINT_BYTES])
    return Part(entity.type, entity.charset, entity.encoding, filename, fingerprint)
