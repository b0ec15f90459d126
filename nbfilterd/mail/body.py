"""The text and links of a message: of the parts that a mail client would show, then of the files a click away."""

import re

from nbfilterd.mail import limits
from nbfilterd.mail.calendar import events_in
from nbfilterd.mail.charsets import decode
from nbfilterd.mail.encodings import as_sent, decode_transfer
from nbfilterd.mail.fields import decode_value
from nbfilterd.mail.formats import Format, format_of
from nbfilterd.mail.html.bounds import read_flat
from nbfilterd.mail.html.page import read_page
from nbfilterd.mail.links import urls_in
from nbfilterd.mail.mime import Entity, Tree
from nbfilterd.mail.pdf import read_pdf
from nbfilterd.mail.raw import header_values, unwrap
from nbfilterd.mail.sight import DOUBTFUL, PLAIN, Content

_STARTS_AS_HTML = re.compile(r"\s*+<(?:!doctype html|html|body|head)\b", re.IGNORECASE)
_META_CHARSET = re.compile(rb"""charset=["']?([\w-]{1,40})""", re.IGNORECASE)
_PLAIN_LINE = re.compile(rb"\n(?:[^\n ]++ ++[^\s]|--)")  # words with spaces, or a footer's rule: no base64 has these


def read_body(tree: Tree) -> Content:
    body = _Body(tree.flaws)
    body.read(tree.raw, tree.root, PLAIN)
    says_little = bool(body.files) and len(body.content.text) <= limits.LITTLE_TEXT
    for raw, entity in body.files:  # grows as it goes
        body.read_file(raw, entity, says_little)
    return body.content


class _Body:
    def __init__(self, flaws: set[str]) -> None:
        self.content = Content(flaws)
        self.files: list[tuple[bytes, Entity]] = []
        self._budget = limits.Budget()

    def read(self, raw: bytes, entity: Entity, sight: int) -> None:
        if entity.type == "multipart/alternative" and entity.children:
            self._read_one_version(raw, entity.children, sight)
        elif entity.children:
            if entity.is_message:
                self._read_subject(raw[entity.body : entity.children[0].body])
                sight = DOUBTFUL  # many clients show it as a file
            for place, child in enumerate(entity.children):
                is_named = child.filename and child.type != "text/html"
                if child.is_attachment or is_named or (place and entity.type == "multipart/related"):
                    self.files.append((raw, child))
                else:
                    self.read(raw, child, sight)
        elif entity.type.startswith(("text/", "multipart/", "message/")) and not _is_packed(entity):
            self._read_text(raw, entity, entity.type == "text/html", max(sight, entity.is_salvaged))
        else:
            self.files.append((raw, entity))

    def read_file(self, raw: bytes, entity: Entity, says_little: bool) -> None:
        if entity.children:
            self.read(raw, entity, DOUBTFUL)
            return
        kind, budget = format_of(raw, entity), self._budget
        if kind in (Format.TEXT, Format.PAGE):
            self._read_text(raw, entity, kind is Format.PAGE, DOUBTFUL)
        elif kind is Format.CALENDAR:
            text, pages = events_in(self._data(raw, entity), entity.charset)
            self._add_text(text, DOUBTFUL)
            for page in pages:
                read_page(page, self.content, budget, DOUBTFUL)
        elif kind is Format.MESSAGE and budget.messages:
            budget.messages -= 1
            inner = Tree(unwrap(self._data(raw, entity)))
            self._read_subject(inner.raw)
            self.read(inner.raw, inner.root, DOUBTFUL)
        elif kind is Format.PDF and says_little and budget.pdfs:
            budget.pdfs -= 1
            data = raw[entity.body : min(entity.end, entity.body + limits.MAX_PDF_BYTES)]
            text, urls = read_pdf(decode_transfer(data, entity.encoding))
            for url in urls:
                self.content.add_link(url, PLAIN)
            self._add_text(text, DOUBTFUL)

    def _read_one_version(self, raw: bytes, versions: list[Entity], sight: int) -> None:
        """Clients show the last in HTML, if there is one, and an invitation beside it. The others may be decoys."""
        self.files += [(raw, version) for version in versions if version.type == "text/calendar"]
        before = self.content.size
        last_first = versions[::-1]
        for version in sorted(last_first, key=_preference):
            if self.content.size == before and version.type != "text/calendar":
                self.read(raw, version, sight)

    def _read_subject(self, message: bytes) -> None:
        for subject in header_values(message, "Subject")[:1]:
            self.content.add_text(decode_value(as_sent(subject[: limits.MAX_CONTENT_FIELD])), DOUBTFUL)

    def _read_text(self, raw: bytes, entity: Entity, is_page: bool, sight: int) -> None:
        is_cut = entity.end - entity.body > self._budget.bytes // 2
        data, charset = self._data(raw, entity), entity.charset
        if not charset and is_page and (meta := _META_CHARSET.search(data, 0, 2048)):
            charset = meta[1].decode().lower()
        text = decode(data, charset)
        if is_page := is_page or bool(_STARTS_AS_HTML.match(text)):
            read_page(text, self.content, self._budget, DOUBTFUL if is_cut else sight)  # a style sheet may follow
        else:
            self._add_text(text, sight)
        if is_cut and is_page:
            start = raw.find(b"\n", entity.end - min(limits.TAIL_BYTES, self._budget.bytes), entity.end)
            read_flat(decode(self._data(raw, entity, max(start, entity.body)), charset), self.content)

    def _add_text(self, text: str, sight: int) -> None:
        for url in urls_in(text[: limits.MAX_TEXT]) if sight else ():  # a file's links count as the message's own
            self.content.add_link(url, PLAIN)
        self.content.add_text(text, sight)

    def _data(self, raw: bytes, entity: Entity, start: int | None = None) -> bytes:
        """No part gets more than half of the room that is left, so that the next has some."""
        start, room = entity.body if start is None else start, self._budget.bytes // 2
        data = as_sent(raw[start : min(entity.end, start + 2 * room)])
        if len(data) > room:
            self.content.flaws.add("too big")
            data = data[:room]
        self._budget.bytes -= len(data)
        # Plain text under a base64 label, as when a list adds its footer, is read as it stands.
        if entity.encoding == "base64" and (plain := _PLAIN_LINE.search(b"\n" + data)):
            return decode_transfer(data[: plain.start()], "base64") + b"\n" + data[plain.start() :]
        return decode_transfer(data, entity.encoding)


def _is_packed(entity: Entity) -> bool:
    return entity.is_message or entity.type == "text/calendar"


def _preference(version: Entity) -> int:
    types = {part.type for part in version.walk()}
    return 0 if "text/html" in types else 1 if "text/plain" in types else 2
