"""From the bytes of a message to its Excerpt, in bounded time and memory. Bad mail never raises."""

from collections.abc import Iterable
from zlib import crc32

from nbfilterd.mail import limits
from nbfilterd.mail.body import read_body
from nbfilterd.mail.excerpt import Excerpt, MimePart
from nbfilterd.mail.fields import decode_value
from nbfilterd.mail.headers import read_headers
from nbfilterd.mail.links import address_domain
from nbfilterd.mail.mime import Entity, Tree
from nbfilterd.mail.provenance import read_provenance
from nbfilterd.mail.raw import unwrap
from nbfilterd.mail.sight import Content
from nbfilterd.mail.wrappers import wrapped_message

_ADDRESS_HEADERS = frozenset({"from", "sender", "reply-to", "to", "message-id"})
_FINGERPRINT_BYTES = 400


def read_excerpt(raw: bytes) -> Excerpt:
    return read_excerpts([raw])[0]


def read_excerpts(raws: Iterable[bytes]) -> list[Excerpt]:
    """Each step is taken for all before the next, which keeps its code in the processor's caches."""
    trees = list(map(Tree, map(unwrap, raws)))
    headers = list(map(_headers, trees))
    bodies = list(map(read_body, trees))
    return list(map(_excerpt, trees, headers, bodies, strict=True))


def _headers(tree: Tree) -> tuple[tuple[str, str], ...]:
    return read_headers(tree.raw[: tree.root.body], tree.charset, tree.flaws)


def _excerpt(tree: Tree, headers: tuple[tuple[str, str], ...], body: Content, is_outermost: bool = True) -> Excerpt:
    original = None
    if is_outermost and (wrapped := wrapped_message(tree)):
        inner = Tree(unwrap(wrapped))
        original = _excerpt(inner, _headers(inner), read_body(inner), is_outermost=False)
    return Excerpt(
        headers=headers,
        domains=tuple([(name, address_domain(value)) for name, value in headers if name in _ADDRESS_HEADERS]),
        text=body.text,
        hidden=body.hidden,
        links=tuple(body.links.values()),
        markup=tuple([tag[: limits.MAX_NAME] for tag in list(body.markup)[: limits.MAX_MARKUP]]),
        parts=tuple([_describe(tree.raw, entity, tree.charset) for entity in tree.listed]),
        flaws=tuple(sorted(tree.flaws)),
        whole_text=body.whole_text,
        doubtful_links=tuple([link for key, link in body.doubtful_links.items() if key not in body.links]),
        original=original,
        provenance=read_provenance(tree.raw[: tree.root.body]),
    )


def _describe(raw: bytes, entity: Entity, charset: str) -> MimePart:
    filename = decode_value(entity.filename, charset)[-limits.MAX_NAME :] if entity.filename else ""
    fingerprint = 0
    if entity.encoding == "base64" and not entity.type.startswith("text/"):
        start = raw[entity.body : min(entity.end, entity.body + 2 * _FINGERPRINT_BYTES)]
        fingerprint = crc32(b"".join(start.split())[:_FINGERPRINT_BYTES])
    return MimePart(entity.type, entity.charset, entity.encoding, filename, fingerprint)
