"""Read one HTML part: its text, by how surely it is seen, and where it links to."""

import re
from functools import lru_cache
from itertools import compress

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

from nbfilterd.mail import limits
from nbfilterd.mail.html.bounds import is_safe_to_parse, read_flat
from nbfilterd.mail.html.cascade import Cascade
from nbfilterd.mail.html.elements import BREAKS_WORDS, default_styles
from nbfilterd.mail.html.looks import NO_TEXT
from nbfilterd.mail.html.places import OUTERMOST, Places
from nbfilterd.mail.html.properties import is_always_dark
from nbfilterd.mail.limits import GAP_LINES, Budget
from nbfilterd.mail.links import urls_in
from nbfilterd.mail.sight import DOUBTFUL, HIDDEN, PLAIN, Content, gap_in

_STANDARD_PAGE = re.compile(r"\s*+<!doctype html(?:\s*+>|[^>]{0,200}(?:xhtml|http))", re.IGNORECASE)
_REFRESH = re.compile(r"""[\s\d.]*+[;,\s]*+(?:url\s*+=\s*+)?["']?([^"']*+)""", re.IGNORECASE)
_REACHES_FAR = re.compile(r"[0-9][0-9](?:[0-9][0-9er]|v|in|cm)|absolute|fixed|\\")
_TARGETS = {"area": "href", "form": "action", "iframe": "src", "frame": "src", "embed": "src", "object": "data"}
_OTHER, _SPACER, _TEXT, _BREAK, _OF_NOTE = range(5)
_KINDS = {
    **dict.fromkeys(BREAKS_WORDS - {"tr", "tbody"}, _SPACER),
    **dict.fromkeys(("img", "pre", "meta", "base", "link", "script", *_TARGETS), _OF_NOTE),
    "-text": _TEXT,
    "br": _BREAK,
}
_Link = tuple[str, int, str, bool]  # as for Content.add_link


def read_page(html: str, content: Content, budget: Budget, floor: int = PLAIN) -> None:
    """No text is taken as plainer than `floor`."""
    tags = html.count("<")
    if tags > budget.tags or not is_safe_to_parse(html, tags):
        content.flaws.add("too many tags")
        read_flat(html, content)
        return
    budget.tags -= tags
    tree = LexborHTMLParser(html, options=LexborDocumentOptions.WO_EVENTS)
    cascade = Cascade(tree, tags // 2 + 3, budget)
    link_colour = body.attributes.get("link") if (body := tree.body) else None
    places = Places(default_styles(bool(_STANDARD_PAGE.match(html)), link_colour or ""), cascade, budget)
    page = _Page(places, cascade)
    if root := tree.root:
        page.walk(root, content.markup)
    plain, whole, hidden = map("".join, (page.plain, page.whole, page.hidden))
    links = page.links(has_padding=len(whole) - len(plain) + len(hidden.strip()) > limits.PREVIEW_TEXT)
    is_known = cascade.is_complete and not places.is_covered
    for url, sight, shown, is_image in links:
        content.add_link(page.absolute(url), sight if is_known else DOUBTFUL, shown, is_image)
    content.add_page(plain if is_known and not floor else "", whole, hidden)


class _Page:
    def __init__(self, places: Places, cascade: Cascade) -> None:
        self._places, self._cascade = places, cascade
        self.plain: list[str] = []
        self.whole: list[str] = []  # that, and the doubtful text
        self.hidden: list[str] = []
        self._images: list[tuple[LexborNode, str, int]] = []  # each with its address, and the floor at its place
        self._other_links: list[_Link] = []
        self._base = ""
        self._last, self._last_node = OUTERMOST, 0  # of the last text
        self._floor = PLAIN  # doubtful from the first gap on
        self._blank_lines: list[LexborNode] = []  # since then

    def walk(self, root: LexborNode, tags: dict[str, None]) -> None:
        """The one loop over every node. Styles are worked out only around text, and for what may be a spacer."""
        kinds: dict[int, int] = {}  # by lexbor's number for the tag, which is quicker to get than its name
        for node in root.traverse(include_text=True, skip_empty=True):
            if (kind := kinds.get(node.tag_id)) is None:
                tags[tag := node.tag or "-"] = None
                kind = kinds[node.tag_id] = _KINDS.get(tag, _OTHER)
            if kind == _OTHER:
                continue
            if kind == _SPACER:
                if node.first_child is None:
                    self._note_empty(node)
            elif kind == _TEXT:
                self._add_text(node, node.text_content or "")
            elif kind == _BREAK:
                self._add_blank_line(node)
            else:
                self._note(node, node.tag or "")
        for no_element in ("-", "-text", "-comment"):
            tags.pop(no_element, None)

    def links(self, has_padding: bool) -> list[_Link]:
        """Pictures and doubtful links are taken as seen, unless much of the page's text is not."""
        images = []
        for node, url, sight in self._images[: limits.MAX_LINKS]:
            if has_padding:
                look = self._places.of(node)[0]
                sight = max(sight, look.box.sight, look.ink.visibility)
            if anchor := self._places.anchor_around(node):
                anchor.sight = min(anchor.sight, sight)
            images.append((url, sight, "", True))
        least = DOUBTFUL if has_padding else HIDDEN
        anchors = [
            (it.url, it.sight if it.sight >= least else PLAIN, it.text.strip(), False)
            for it in self._places.anchors.values()
        ]
        return anchors + self._other_links + images

    def absolute(self, url: str) -> str:
        is_relative = self._base and url and ":" not in url[:10] and not url.startswith(("#", "//"))
        return f"{self._base.rstrip('/')}/{url.lstrip('/')}" if is_relative else url

    def _add_text(self, node: LexborNode, text: str) -> None:
        if text.isspace():
            self._add_blank_line(node)
            return
        place = look, block, anchor, gap = self._places.of(node.parent)
        if look is NO_TEXT:
            return
        if look.ink.keeps_lines and look.box.sight < HIDDEN and (end := gap_in(f".{text}")):
            self._add_text(node, text[: end - 1])
            self._pass_gap()
            text = text[end:]
        if look.sight == HIDDEN:
            self.hidden += (text, " ") if len(text) > 1 else text
        elif text:
            if gap and self._images and not self.whole:  # only pictures came before
                self._last = self._places.of(self._images[-1][0])
            if gap != self._last[3]:
                self._pass_gap()
            if block != self._last[1] or (not text[0].isspace() and self._is_parted(node)):
                text = f" {text}"
            self._blank_lines.clear()
            self._last, self._last_node, sight = place, node.mem_id, look.sight or self._floor
            self.whole.append(text)
            self.plain.append(text if sight == PLAIN else " " * (text[0].isspace() or text[-1].isspace()))
            if anchor:
                anchor.add(text, sight)

    def _is_parted(self, text: LexborNode) -> bool:
        """Whether a space or a break stands between it and the last text. A space parts words in any colour."""
        if not self.whole or self.whole[-1][-1].isspace() or text.mem_id == self._last_node:
            return False
        node = _before(text)
        while node is not None and node.mem_id != self._last_node:
            is_space = node.is_text_node and (node.text_content or "").isspace()
            if (is_space or node.tag in BREAKS_WORDS) and self._takes_room(node):
                return True
            node = _before(node)
        return False

    def _takes_room(self, node: LexborNode) -> bool:
        return self._places.of(node.parent if node.tag in ("-text", "br") else node)[0].box.sight < HIDDEN

    def _add_blank_line(self, node: LexborNode) -> None:
        self._blank_lines.append(node)
        if len(self._blank_lines) >= GAP_LINES and not self._floor:
            looks = [self._places.of(each.parent)[0] for each in self._blank_lines]
            is_line = [look.box.sight < HIDDEN and look.ink.lines == PLAIN for look in looks]
            self._blank_lines = list(compress(self._blank_lines, is_line))
            if len(self._blank_lines) >= GAP_LINES:
                self._pass_gap()
                self._blank_lines.clear()

    def _pass_gap(self) -> None:
        if self.whole or self._images:
            self._floor = DOUBTFUL

    def _note_empty(self, node: LexborNode) -> None:
        attributes = node.attributes
        is_by_rule = self._cascade.sheets and ("class" in attributes or "id" in attributes)
        may_reach = is_by_rule or _may_reach_far(attributes)
        if may_reach and self._places.of(node)[0].is_gap:
            self._pass_gap()

    def _note(self, node: LexborNode, tag: str) -> None:
        attributes = node.attributes
        if tag == "img":
            if _may_reach_far(attributes):
                self._note_empty(node)
            self._images.append((node, attributes.get("src") or "", self._floor))
            self._blank_lines.clear()
        elif tag == "pre":
            if (first := node.first_child) and first.is_empty_text_node and gap_in(f".{first.text_content}"):
                self._pass_gap()
        elif tag == "base":
            self._base = self._base or (attributes.get("href") or "")[: limits.MAX_URL]
        elif tag == "link":
            self._cascade.is_complete &= "data:" not in (attributes.get("href") or "")[:50].lower()
        elif tag == "script":  # in an attached page, it may lead on at once
            self._other_links += [(url, DOUBTFUL, "", False) for url in urls_in(node.text()[: limits.MAX_TEXT])]
        elif tag != "meta":
            self._other_links.append((attributes.get(_TARGETS[tag]) or "", self._floor, "", False))
        elif (attributes.get("name") or "").lower() == "color-scheme":
            self._cascade.is_complete &= not is_always_dark((attributes.get("content") or "").lower())
        elif (attributes.get("http-equiv") or "").lower() == "refresh":
            found = _REFRESH.match(attributes.get("content") or "")
            self._other_links.append((found[1] if found else "", PLAIN, "", False))


def _may_reach_far(attributes: dict[str, str | None]) -> bool:
    style = attributes.get("style")
    return len(attributes.get("height") or "") > 3 or bool(style and _names_a_far_reach(style[: limits.MAX_STYLE]))


@lru_cache(maxsize=256)
def _names_a_far_reach(style: str) -> bool:
    return len(style) == limits.MAX_STYLE or _REACHES_FAR.search(style.lower()) is not None


def _before(node: LexborNode) -> LexborNode | None:
    """In the order of the source."""
    if (found := node.prev) is None:
        return node.parent
    while (last := found.last_child) is not None:
        found = last
    return found
