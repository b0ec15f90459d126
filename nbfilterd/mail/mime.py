"""The MIME tree of a message, as offsets into its bytes.

Parsing libraries copy or decode every part, have no limits, and drop a part whose boundary or base64 is broken.
Here a part costs only the search for its end, whatever its size, and broken structure is read as a client would.
"""

import heapq
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise

from nbfilterd.mail import limits
from nbfilterd.mail.fields import header_end, only_fields, parameters
from nbfilterd.mail.raw import MAX_HEADER_BYTES

_CONTENT_FIELD = re.compile(
    rb"\ncontent-(type|transfer-encoding|disposition)[ \t]{0,9}:([^\n]*+(?:\n[ \t][^\n]*+)*+)", re.IGNORECASE
)
_TYPE = re.compile(rb"\s*+([\w.+-]{1,40}/[\w.+-]{1,80})")
_CONTENT_NAMES = ("content-type", "content-transfer-encoding", "content-disposition")
_COMMENT = re.compile(rb"\([^()]*+\)")
_AFTER_DELIMITER = re.compile(rb"(--)?[ \t\r]*+(?:\n|\Z)")
_ANY_DELIMITER = re.compile(rb"\n--[!-~]{1,200}+[ \t\r]*+(?=\n)")
_LEAF_TYPE = re.compile(rb"\ncontent-type:\s*+(?!message|multipart)", re.IGNORECASE)
_LIKELY_DELIMITER = re.compile(rb"\n--([!-~]{1,200})[ \t\r]{0,9}\n(?i:content-)")
_FEW_FALSE_DELIMITERS = 50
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
    is_original: bool = False  # marked as what another filter has wrapped
    is_salvaged: bool = False  # found past a limit, so its place in the tree is unknown
    children: list[Entity] = field(default_factory=list)

    @property
    def is_message(self) -> bool:
        return self.type in _MESSAGE_TYPES

    def walk(self) -> Iterator[Entity]:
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
        self._salvage_left = limits.MAX_SALVAGED_PARTS
        self.listed: list[Entity] = []  # the first few, in order
        self.charset = ""  # the first that one of those names
        self.root = self._entity(0, len(raw), 0)

    def _entity(self, start: int, end: int, depth: int, default: str = "text/plain") -> Entity:
        body = header_end(self.raw, start, end)
        header = self.raw[start:body]
        if len(header) > MAX_HEADER_BYTES:
            header = only_fields(header, _CONTENT_NAMES)
        content: dict[bytes, bytes] = {}
        for name, value in _CONTENT_FIELD.findall(b"\n" + header):
            content.setdefault(name.lower(), value[: limits.MAX_CONTENT_FIELD])
        entity, given = Entity(body, end, default), {}
        if content_type := content.get(b"type"):
            named, given = _TYPE.match(_uncommented(content_type)), parameters(content_type)
            entity.type = _label(named[1]) if named else default
            entity.charset, entity.filename = _label(given.get(b"charset", b"")), given.get(b"name", b"")
            entity.is_original = given.get(b"x-spam-type") == b"original"
        if encoding := content.get(b"transfer-encoding"):
            entity.encoding = _label(_uncommented(encoding).partition(b";")[0])
        if disposition := content.get(b"disposition"):
            entity.filename = parameters(disposition).get(b"filename") or entity.filename
            entity.is_attachment = disposition.lstrip().lower().startswith(b"attachment")
        if len(self.listed) < limits.MAX_LISTED_PARTS:
            self.listed.append(entity)
            self.charset = self.charset or entity.charset
        is_multipart = entity.type.startswith("multipart/")
        is_open_message = entity.is_message and entity.encoding not in ("base64", "quoted-printable")
        if depth > limits.MAX_DEPTH or not (is_multipart or is_open_message):
            return entity
        if depth == limits.MAX_DEPTH or self._parts_left <= 0:
            self.flaws.add("too deep" if depth == limits.MAX_DEPTH else "too many parts")
            entity.children = self._salvaged(body, end)
        elif is_multipart:
            self._split(entity, given.get(b"boundary", b"").rstrip(), depth + 1)
        else:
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
        rest = spans.pop() if spans and self._parts_left <= 0 else None
        parent.children = [self._entity(*span, depth, default) for span in spans]
        if rest:
            self.flaws.add("too many parts")
            parent.children += self._salvaged(*rest)

    def _salvaged(self, start: int, end: int) -> list[Entity]:
        """The longest parts between any lines that look like delimiters, however they were nested."""
        if self._salvage_left <= 0:
            return []
        lines = islice(_ANY_DELIMITER.finditer(self.raw, max(start - 1, 0), end), limits.MAX_SALVAGE_DELIMITERS)
        edges = [(start, start - 1), *(line.span() for line in lines), (end, end)]
        spans = [(after + 1, before) for (_, after), (before, _) in pairwise(edges) if before > after + 1]
        found = []
        for first, last in sorted(heapq.nlargest(self._salvage_left, spans, key=lambda span: span[1] - span[0])):
            if leaf := _LEAF_TYPE.search(self.raw, first - 1, last):  # past the headers of messages around it
                blank = max(self.raw.rfind(line, first, leaf.end()) for line in (b"\n\n", b"\n\r\n"))
                first = self.raw.index(b"\n", blank + 1) + 1 if blank >= 0 else first
            found.append(self._entity(first, last, limits.MAX_DEPTH + 1))
            found[-1].is_salvaged = True
        self._salvage_left -= len(found)
        return found

    def _spans(self, parent: Entity, boundary: bytes) -> list[tuple[int, int]]:
        """Where each part starts and ends. The last runs to the end if nothing closes it."""
        raw, delimiter = self.raw, b"\n--" + boundary
        spans: list[tuple[int, int]] = []
        start, position = None, max(parent.body - 1, 0)
        while self._parts_left > 0 and (line := self._find(delimiter, position, parent.end)):
            found, rest = line
            self._parts_left -= 1
            if start is not None:
                spans.append((start, max(start, found - (raw[found - 1] == ord("\r")))))
            if rest[1]:
                return spans
            start, position = rest.end(), rest.start()
        return spans if start is None else [*spans, (start, parent.end)]

    def _find(self, delimiter: bytes, start: int, end: int) -> tuple[int, re.Match[bytes]] | None:
        """The next delimiter line, and what follows the boundary on it. Lines that only start like one cost nothing."""
        if self._search_left <= 0:
            self.flaws.add("too big")
            return None
        at, rest = start - 1, None
        for _ in range(_FEW_FALSE_DELIMITERS):
            at = self.raw.find(delimiter, at + 1, end)
            if at < 0 or (rest := _AFTER_DELIMITER.match(self.raw, at + len(delimiter), end)):
                break
        else:  # compiling a pattern is now the quicker way
            line = re.compile(re.escape(delimiter) + _AFTER_DELIMITER.pattern).search(self.raw, at, end)
            at = line.start() if line else -1
            rest = line and _AFTER_DELIMITER.match(self.raw, at + len(delimiter), end)
        self._search_left -= (at if rest else end) - start
        return (at, rest) if rest else None


def _uncommented(value: bytes) -> bytes:
    return _COMMENT.sub(b"", value) if b"(" in value else value


def _label(value: bytes) -> str:
    return value.strip(b" \t\r\n\"';")[: limits.MAX_NAME].decode("latin-1").lower()
