"""The text and links of a message, gathered from the parts that a mail client would show."""

import re

from nbfilterd.mail import limits
from nbfilterd.mail.charsets import decode
from nbfilterd.mail.encodings import as_sent, decode_transfer
from nbfilterd.mail.excerpt import Link
from nbfilterd.mail.html import Page
from nbfilterd.mail.links import make_link, urls_in
from nbfilterd.mail.mime import Entity
from nbfilterd.mail.visible import visible

_STARTS_AS_HTML = re.compile(r"\s*+<(?:!doctype html|html|body|head)\b", re.IGNORECASE)
_META_CHARSET = re.compile(rb"""charset=["']?([\w-]{1,40})""", re.IGNORECASE)
_PLAIN_LINE = re.compile(rb"\n(?:[^\n ]++ ++[^\s]|--)")  # words with spaces, or a footer's rule: no base64 has these
_COVER_NOTE = 100  # characters


class Body:
    """Reads on creation. What is broken or past a limit is noted in `flaws`."""

    def __init__(self, raw: bytes, root: Entity, flaws: set[str]) -> None:
        self._raw = raw
        self._flaws = flaws
        self._room = limits.MAX_BODY_BYTES
        self._shown: list[str] = []
        self._hidden: list[str] = []
        self._links: dict[str, Link] = {}
        self._tags: dict[str, None] = {}
        self._tags_left = limits.MAX_TAGS
        attachments: list[Entity] = []
        self._read_content(root, attachments)
        own_text = " ".join(self._shown)
        for attachment in attachments:  # grows as it goes
            self._read_content(attachment, attachments)
        # A long file must not drown the message itself; but where that says next to nothing, the file is the message.
        self.text = (own_text if len(own_text) > _COVER_NOTE else " ".join(self._shown))[: limits.MAX_TEXT]
        self.hidden = " ".join(self._hidden)[: limits.MAX_HIDDEN]
        self.links = tuple(self._links.values())
        self.markup = tuple([tag[: limits.MAX_NAME] for tag in list(self._tags)[: limits.MAX_MARKUP]])

    def _read(self, entity: Entity, attachments: list[Entity]) -> None:
        if entity.is_attachment or entity.filename:
            attachments.append(entity)
        else:
            self._read_content(entity, attachments)

    def _read_content(self, entity: Entity, attachments: list[Entity]) -> None:
        if entity.type == "multipart/alternative" and entity.children:
            # Clients show one version: the last in HTML, if there is one. The others may be decoys.
            before = len(self._shown), len(self._links)
            last_first = entity.children[::-1]
            for version in sorted(last_first, key=_preference):
                self._read_content(version, attachments)
                if (len(self._shown), len(self._links)) != before:
                    break
        elif entity.children:
            for child in entity.children:
                self._read(child, attachments)
        elif entity.type.startswith(("text/", "multipart/", "message/")):
            self._read_text(entity)

    def _read_text(self, entity: Entity) -> None:
        if self._room <= 0:
            return
        data = as_sent(self._raw[entity.body : min(entity.end, entity.body + 2 * self._room)])[: self._room]
        self._room -= len(data)
        if self._room <= 0:
            self._flaws.add("too big")
        data, charset = _content(data, entity.encoding), entity.charset
        if not charset and entity.type == "text/html" and (meta := _META_CHARSET.search(data, 0, 2048)):
            charset = meta[1].decode().lower()
        text = decode(data, charset)
        if entity.type == "text/html" or _STARTS_AS_HTML.match(text):
            text = self._read_page(text)
        if text := visible(text, self._flaws, limits.MAX_TEXT):
            self._shown.append(text)
            for url in urls_in(text):
                self._add_link(url)

    def _read_page(self, html: str) -> str:
        tags = html.count("<")
        if tags > self._tags_left:
            self._flaws.add("too many tags")
            html, tags = "<".join(html.split("<", self._tags_left + 1)[:-1]), self._tags_left
        self._tags_left -= tags
        page = Page(html)
        if hidden := visible(page.hidden, limit=limits.MAX_HIDDEN):
            self._hidden.append(hidden)
        self._tags |= page.tags
        for url, shown in page.anchors.items():
            self._add_link(url, shown)
        for url in page.images:
            self._add_link(url, is_image=True)
        return page.shown

    def _add_link(self, url: str, shown: str = "", is_image: bool = False) -> None:
        url = url.strip()
        key = url[: limits.MAX_URL]
        if url and key not in self._links and len(self._links) < limits.MAX_LINKS:
            self._links[key] = make_link(url, shown, is_image)


def _preference(version: Entity) -> int:
    types = {part.type for part in version.walk()}
    return 0 if "text/html" in types else 1 if "text/plain" in types else 2


def _content(data: bytes, encoding: str) -> bytes:
    """Plain text under a base64 label, as when a list adds its footer, is read as it stands."""
    if encoding == "base64" and (plain := _PLAIN_LINE.search(b"\n" + data)):
        return decode_transfer(data[: plain.start()], encoding) + b"\n" + data[plain.start() :]
    return decode_transfer(data, encoding)
