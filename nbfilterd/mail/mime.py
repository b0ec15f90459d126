"""The MIME tree of a message, as offsets into its bytes.

Parsing libraries copy or decode every part, have no limits, and drop a part whose boundary or base64 is broken.
Here a part costs only the search for its end, whatever its size, and broken structure is read as a client would.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from nbfilterd.mail import limits
from nbfilterd.mail.fields import header_end, parameters

_CONTENT_FIELD = re.compile(
    rb"\ncontent-(type|transfer-encoding|disposition)[ \t]{0,9}:([^\n]*+(?:\n[ \t][^\n]*+|(?!))*+)", re.IGNORECASE
)
_TYPE = re.compile(rb"\s*+([\w.+-]{1,40}/[\w.+-]{1,80})")
_AFTER_DELIMITER = re.compile(rb"(--)?[ \t\r]{0,200}(?:\n|\Z)")
_LIKELY_DELIMITER = re.compile(rb"\n--([!-~]{1,200})[ \t\r]{0,9}\n(?i:content-)")
_MESSAGE_TYPES = ("message/rfc822", "message/global")


@dataclass(slots=True)
class Entity:
    """A message or one of its parts. Its content is `raw[body:end]`."""

    body: int
    end: int
    type: str
    charset: str = ""
    encoding: str = ""
    filename: bytes = b""
    is_attachment: bool = False
    children: list["Entity"] = field(default_factory=list)

    @property
    def is_message(self) -> bool:
        return self.type in _MESSAGE_TYPES

    def walk(self) -> Iterator["Entity"]:
        yield self
        for child in self.children:
            yield from child.walk()


class Tree:
    """`root` is the message, and `flaws` names what was broken or past a limit."""

    def __init__(self, raw: bytes) -> None:
        self.flaws: set[str] = set()
        self.raw = raw
        self._parts_left = limits.MAX_PARTS
        self._search_left = limits.MAX_SEARCHED_BYTES
        self._header_left = limits.MAX_ALL_HEADER_BYTES
        self.listed: list[Entity] = []  # the first few, in order
        self.charset = ""  # the first that one of those names
        self.root = self._entity(0, len(raw), 0)

    def _entity(self, start: int, end: int, depth: int, default: str = "text/plain") -> Entity:
        body = header_end(self.raw, start, min(end, start + self._header_left))
        self._header_left -= body - start
        content: dict[bytes, bytes] = {}
        for name, value in _CONTENT_FIELD.findall(b"\n" + self.raw[start:body]):
            content.setdefault(name.lower(), value[: limits.MAX_CONTENT_FIELD])
        content_type, disposition = content.get(b"type", b""), content.get(b"disposition", b"")
        named, given = _TYPE.match(content_type), parameters(content_type)
        entity = Entity(
            body,
            end,
            type=_label(named[1]) if named else default,
            charset=_label(given.get(b"charset", b"")),
            encoding=_label(content.get(b"transfer-encoding", b"")),
            filename=(disposition and parameters(disposition).get(b"filename")) or given.get(b"name", b""),
            is_attachment=disposition.lstrip().lower().startswith(b"attachment"),
        )
        if len(self.listed) < limits.MAX_LISTED_PARTS:
            self.listed.append(entity)
            self.charset = self.charset or entity.charset
        is_multipart = entity.type.startswith("multipart/")
        if depth >= limits.MAX_DEPTH and (is_multipart or entity.is_message):
            self.flaws.add("too deep")
        elif is_multipart:
            self._split(entity, given.get(b"boundary", b"").rstrip(), depth + 1)
        elif entity.is_message and entity.encoding not in ("base64", "quoted-printable") and self._parts_left > 0:
            self._parts_left -= 1
            entity.children.append(self._entity(body, end, depth + 1))
        return entity

    def _split(self, parent: Entity, boundary: bytes, depth: int) -> None:
        spans = self._spans(parent, boundary) if boundary else []
        if not spans and self._parts_left > 0:
            self.flaws.add("bad boundary")
            reach = min(parent.end, parent.body + limits.MAX_PREAMBLE)
            if likely := _LIKELY_DELIMITER.search(self.raw, max(parent.body - 1, 0), reach):
                spans = self._spans(parent, likely[1])
        default = "message/rfc822" if parent.type == "multipart/digest" else "text/plain"
        parent.children = [self._entity(*span, depth, default) for span in spans]

    def _spans(self, parent: Entity, boundary: bytes) -> list[tuple[int, int]]:
        """Where each part starts and ends. The last runs to the end if nothing closes it."""
        raw, delimiter = self.raw, b"\n--" + boundary
        spans: list[tuple[int, int]] = []
        start, position = None, max(parent.body - 1, 0)
        while (found := self._find(delimiter, position, parent.end)) >= 0:
            position = found + len(delimiter)
            rest = _AFTER_DELIMITER.match(raw, position, parent.end)
            if not rest:
                continue
            if start is not None:
                spans.append((start, max(start, found - (raw[found - 1] == ord("\r")))))
            if rest[1]:
                return spans
            start = rest.end()
        return spans if start is None else [*spans, (start, parent.end)]

    def _find(self, delimiter: bytes, start: int, end: int) -> int:
        if self._parts_left <= 0 or self._search_left <= 0:
            self.flaws.add("too many parts" if self._parts_left <= 0 else "too big")
            return -1
        found = self.raw.find(delimiter, start, min(end, start + self._search_left))
        self._parts_left -= 1
        self._search_left -= (end if found < 0 else found) - start
        return found


def _label(value: bytes) -> str:
    return value.strip(b" \t\r\n\"';")[: limits.MAX_NAME].decode("latin-1").lower()
