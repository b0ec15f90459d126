"""From the bytes of a message to its Excerpt, in bounded time and memory. Bad mail never raises."""

from collections.abc import Iterable
from zlib import crc32

from nbfilterd.mail import limits
from nbfilterd.mail.body import Body
from nbfilterd.mail.excerpt import Excerpt, MimePart
from nbfilterd.mail.fields import decode_value
from nbfilterd.mail.headers import read_headers
from nbfilterd.mail.links import address_domain
from nbfilterd.mail.mime import Entity, Tree
from nbfilterd.mail.raw import MAX_HEADER_BYTES, unwrap

_ADDRESS_HEADERS = frozenset({"from", "sender", "reply-to", "to", "message-id"})
_FINGERPRINT_BYTES = 400


def read_excerpt(raw: bytes) -> Excerpt:
    return read_excerpts([raw])[0]


def read_excerpts(raws: Iterable[bytes]) -> list[Excerpt]:
    """Each step is taken for all before the next, which keeps its code in the processor's caches."""
    trees = list(map(Tree, map(unwrap, raws)))
    headers = list(map(_headers, trees))
    bodies = [Body(tree.raw, tree.root, tree.flaws) for tree in trees]
    return list(map(_excerpt, trees, headers, bodies))


def _headers(tree: Tree) -> tuple[tuple[str, str], ...]:
    return read_headers(tree.raw[: min(tree.root.body, MAX_HEADER_BYTES)], tree.charset, tree.flaws)


def _excerpt(tree: Tree, headers: tuple[tuple[str, str], ...], body: Body) -> Excerpt:
    return Excerpt(
        headers=headers,
        domains=tuple([(name, address_domain(value)) for name, value in headers if name in _ADDRESS_HEADERS]),
        text=body.text,
        hidden=body.hidden,
        links=body.links,
        markup=body.markup,
        parts=tuple([_describe(tree.raw, entity, tree.charset) for entity in tree.listed]),
        flaws=tuple(sorted(tree.flaws)),
    )


def _describe(raw: bytes, entity: Entity, charset: str) -> MimePart:
    filename = decode_value(entity.filename, charset)[-limits.MAX_NAME :] if entity.filename else ""
    fingerprint = 0
    if entity.encoding == "base64" and not entity.type.startswith("text/"):
        start = raw[entity.body : min(entity.end, entity.body + 2 * _FINGERPRINT_BYTES)]
        fingerprint = crc32(b"".join(start.split())[:_FINGERPRINT_BYTES])
    return MimePart(entity.type, entity.charset, entity.encoding, filename, fingerprint)
