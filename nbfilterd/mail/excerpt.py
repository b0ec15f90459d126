"""The bounded, decoded part of a message that tokens are made from.

Lessons keep their Excerpt, so this is a stored format: add fields with defaults, and never rename or reuse one.
It does not depend on the text options, nor on how the message was saved or delivered.
"""

from compression import zstd
from typing import Self

from msgspec import Struct, msgpack
from msgspec.structs import replace

from nbfilterd.common.domain import Check
from nbfilterd.mail.limits import MAX_TEXT
from nbfilterd.mail.provenance import Provenance, from_decoded
from nbfilterd.mail.visible import visible

_COMPRESSOR = zstd.ZstdCompressor(level=1)  # thread-safe, and making one costs more than using it


class Link(Struct, frozen=True, array_like=True):
    url: str
    domain: str = ""  # the registered domain or the IP address that it leads to
    shown_domain: str = ""  # the one that its text names, if that text looks like an address
    is_image: bool = False


class MimePart(Struct, frozen=True, array_like=True):
    type: str
    charset: str = ""
    encoding: str = ""
    filename: str = ""
    fingerprint: int = 0  # of an attachment's first bytes


class Excerpt(Struct, frozen=True, omit_defaults=True):
    headers: tuple[tuple[str, str], ...] = ()  # in order, names in lower case
    # Registered domains are worked out once and kept, as the public suffix list differs between installations.
    domains: tuple[tuple[str, str], ...] = ()  # a header's name, and the domain of the address in it
    text: str = ""  # what a reader plainly sees, with single spaces between words
    hidden: str = ""  # what the HTML keeps from sight
    links: tuple[Link, ...] = ()
    markup: tuple[str, ...] = ()  # the distinct HTML tags
    parts: tuple[MimePart, ...] = ()
    flaws: tuple[str, ...] = ()  # what was broken, disguised or past a limit
    whole_text: str = ""  # the text with all that is doubtful in its places, if anything is
    doubtful_links: tuple[Link, ...] = ()
    original: Excerpt | None = None  # the message inside, if this one looks like another filter's wrapper
    provenance: Provenance | None = None  # read it through `origin`

    @classmethod
    def of_text(cls, text: str) -> Self:
        """Bare text, as if it were the body of a message with no headers."""
        return cls(text=visible(text.encode(errors="replace").decode(), limit=MAX_TEXT))

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        """The reverse of `pack`. Raises ValueError if the bytes are damaged."""
        try:
            return msgpack.decode(zstd.decompress(packed), type=cls)
        except zstd.ZstdError as fault:
            raise ValueError(f"damaged excerpt: {fault}") from None

    def pack(self) -> bytes:
        return _COMPRESSOR.compress(msgpack.encode(self), _COMPRESSOR.FLUSH_FRAME)

    @property
    def origin(self) -> Provenance:
        return self.provenance or from_decoded(self.headers)

    def verified_as(self, checks: tuple[Check, ...]) -> Self:
        return replace(self, provenance=replace(self.origin, verified=checks)) if checks else self

    def header(self, name: str) -> str:
        """The first value of a header, or "" if there is none."""
        name = name.lower()
        for found, value in self.headers:
            if found == name:
                return value
        return ""
