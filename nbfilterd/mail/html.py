"""What a reader sees of an HTML part, what is kept from sight, and where it links to."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from itertools import pairwise

from lxml import etree

from nbfilterd.mail.limits import MAX_CLASSES, MAX_SHEET, MAX_STYLE, MAX_URL
from nbfilterd.mail.styles import NOT_TEXT, PLAIN, Look, add_rules, restyle

# Any other tag, known or not, can stand inside a word without breaking it.
_BREAKS_WORDS = frozenset(
    {"address", "article", "aside", "blockquote", "body", "br", "button", "caption", "center", "dd", "div", "dl", "dt"}
    | {"fieldset", "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "img"}
    | {"li", "main", "nav", "ol", "option", "p", "pre", "section", "table", "td", "textarea", "th", "tr", "ul"}
)
_HOLDS_NO_TEXT = frozenset({"script", "style", "title", "template", "iframe", "noembed", "noframes"})
_LINK_ATTRIBUTES = {"a": "href", "area": "href", "form": "action", "iframe": "src", "img": "src"}
_STYLING_ATTRIBUTES = {
    "background": "background-image:",
    "bgcolor": "background-color:",
    "color": "color:",
    "hidden": "display:none;",
    "text": "color:",
}


class Page:
    """One HTML part, read on creation."""

    def __init__(self, html: str) -> None:
        events = _parser.events
        events.begin()
        with suppress(etree.LxmlError):  # what was read before the fault still counts
            etree.fromstring(html.encode(), _parser.parser)
        self.shown, self.hidden = events.texts()
        self.anchors, self.images, self.tags = events.anchors, events.images, events.tags


class _Events:
    """A target for lxml's parser: no tree is built, so nesting has no limit and costs nothing."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self.data = self._pieces.append

    def begin(self) -> None:
        self._pieces.clear()
        self.anchors: dict[str, str] = {}  # each target, and the text that stands for it
        self.images: list[str] = []
        self.tags: dict[str, None] = {}  # in order of first use
        self._look = PLAIN
        self._outer_looks: list[Look] = []  # around each open element
        self._turns = [(0, PLAIN)]  # the pieces at which text goes out of sight or comes back
        self._rules: dict[str, str] = {}
        self._styling = set(_STYLING_ATTRIBUTES)  # the attributes that can change a look
        self._sheet_left = MAX_SHEET
        self._anchor: tuple[str, int] | None = None

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._outer_looks.append(look := self._look)
        self.tags[tag] = None
        if tag in self._rules or not self._styling.isdisjoint(attributes):
            look = restyle(look, self._css(tag, attributes)[-MAX_STYLE:])
        elif "style" in attributes:
            look = restyle(look, attributes["style"][-MAX_STYLE:])
        if tag in _LINK_ATTRIBUTES and not look.is_gone:
            self._note_link(tag, attributes.get(_LINK_ATTRIBUTES[tag]))
        if tag in _HOLDS_NO_TEXT:
            look = NOT_TEXT
        if look is not self._look or look.is_hidden:
            self._turn(look)
        if tag in _BREAKS_WORDS:
            self._pieces.append(" ")

    def end(self, tag: str) -> None:
        if tag in _BREAKS_WORDS:
            self._pieces.append(" ")
        elif tag == "a" and self._anchor:
            (url, first), self._anchor = self._anchor, None
            self.anchors[url] = self.anchors[url] or "".join(self._pieces[first:]).strip()[:MAX_URL]
        elif tag == "style":
            sheet = "".join(self._pieces[self._turns[-1][0] :])[: self._sheet_left]
            self._sheet_left -= len(sheet)
            add_rules(self._rules, sheet)
            self._styling |= {"class", "id"}
        if self._outer_looks and ((look := self._outer_looks.pop()) is not self._look or look.is_hidden):
            self._turn(look)

    def close(self) -> None:
        """The parser's last event."""

    def texts(self) -> tuple[str, str]:
        """What is shown, and what is hidden."""
        shown: list[str] = []
        hidden: list[str] = []
        for (start, look), (end, _) in pairwise([*self._turns, (len(self._pieces), PLAIN)]):
            if look is NOT_TEXT or start == end:
                continue
            text = "".join(self._pieces[start:end])
            if not look.is_hidden or (text.isspace() and not look.is_gone):  # a space parts words in any colour
                shown.append(text)
            else:
                hidden.append(text)
        return "".join(shown), "".join(hidden)

    def _turn(self, look: Look) -> None:
        if look.is_hidden or self._look.is_hidden:
            self._turns.append((len(self._pieces), look))
        self._look = look

    def _note_link(self, tag: str, url: str | None) -> None:
        if url and tag == "img":
            self.images.append(url)
        elif url:
            self.anchors.setdefault(url, "")
            self._anchor = url, len(self._pieces)

    def _css(self, tag: str, attributes: Mapping[str, str]) -> str:
        """All that styles an element, weakest first."""
        css = self._rules.get(tag, "")
        for name, value in attributes.items():
            if name == "class":
                for each in value.split()[:MAX_CLASSES]:
                    css += self._rules.get("." + each, "")
            elif name == "id":
                css += self._rules.get("#" + value, "")
            elif name in _STYLING_ATTRIBUTES:
                css = f"{_STYLING_ATTRIBUTES[name]}{value};{css}"
        return css + attributes.get("style", "")


class _Parser(threading.local):
    """One for each thread, as making it costs as much as parsing a short page."""

    def __init__(self) -> None:
        self.events = _Events()
        self.parser = etree.HTMLParser(target=self.events, encoding="utf-8")  # type: ignore[call-overload]


_parser = _Parser()
