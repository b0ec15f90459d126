"""What holds at each element of a page, worked out from its ancestors when it is first asked for."""

from selectolax.lexbor import LexborNode

from nbfilterd.mail.html.cascade import Cascade
from nbfilterd.mail.html.declarations import NO_STYLE, UNREADABLE, Style, style_of
from nbfilterd.mail.html.elements import BREAKS_WORDS, HOLDS_NO_TEXT, LINK, STYLING_ATTRIBUTES, attribute_style
from nbfilterd.mail.html.looks import BLANK_PAGE, NO_TEXT, Look, restyle
from nbfilterd.mail.limits import MAX_STYLE, Budget
from nbfilterd.mail.sight import HIDDEN

_DEEPEST = 500  # browsers nest no further
_INLINE, _ANCHOR, _TEXTLESS, _BLOCK, _ROW = range(5)
_KINDS = {
    **dict.fromkeys(BREAKS_WORDS, _BLOCK),
    **dict.fromkeys(("-document", "tbody", "tr"), _ROW),
    **dict.fromkeys(HOLDS_NO_TEXT, _TEXTLESS),
    "a": _ANCHOR,
}
_ANCHOR_REACH = 8  # levels above a picture


class Anchor:
    __slots__ = ("sight", "text", "url")

    def __init__(self, attributes: dict[str, str | None]) -> None:
        self.url = attributes.get("href") or attributes.get("xlink:href") or ""
        self.sight, self.text = HIDDEN, ""

    def add(self, text: str, sight: int) -> None:
        self.sight = min(self.sight, sight)
        self.text += text if len(self.text) < 1000 else ""


Place = tuple[Look, int, Anchor | None, int]
"""How text looks there, the nearest block, the link that it is in, and the nearest element that is a screen high."""

OUTERMOST: Place = BLANK_PAGE, 0, None, 0


class Places:
    def __init__(self, defaults: dict[str, Style], cascade: Cascade, budget: Budget) -> None:
        self._defaults, self._cascade, self._budget = defaults, cascade, budget
        self._known: dict[int, Place] = {}
        self._tags: dict[int, tuple[str, Style, int]] = {}  # by lexbor's number: the name, default style and kind
        self.anchors: dict[int, Anchor] = {}
        self.is_covered = False  # something opaque may lie over any text

    def of(self, element: LexborNode | None) -> Place:
        known, unknown, place = self._known, [], OUTERMOST
        while element is not None:
            if (key := element.mem_id) in known:
                place = known[key]
                break
            unknown.append((key, element))
            element = element.parent
        if not unknown:
            return place
        cascade, budget, tags = self._cascade, self._budget, self._tags
        by_names, matched, has_sheets = cascade.by_names, cascade.matched, bool(cascade.sheets)
        if len(unknown) > _DEEPEST:
            cascade.is_complete = False
        look, block, anchor, gap = place
        for key, node in reversed(unknown):
            tag, default, kind = tags.get(node.tag_id) or self._meet(node)
            attributes = node.attributes
            rules: tuple[Style, ...] | None = ()
            if has_sheets:
                names = (tag, attributes.get("class"), attributes.get("id")) if attributes else (tag, None, None)
                if key in matched or (rules := by_names.get(names)) is None:
                    rules = cascade.styles_of(key, names)
            own = NO_STYLE
            if attributes:
                if css := attributes.get("style"):
                    budget.css -= len(css)
                    own = style_of(css) if len(css) <= MAX_STYLE and budget.css >= 0 else UNREADABLE
                if not STYLING_ATTRIBUTES.isdisjoint(attributes):
                    rules = attribute_style(tag, attributes), *(rules or ())
            elif kind == _ROW and not rules:  # it only holds the cells
                known[key] = look, block, anchor, gap
                continue
            if kind == _ANCHOR:
                anchor = self._anchor(key, attributes)
                default = self._defaults[LINK] if "href" in attributes else default
            elif kind >= _BLOCK:
                block = key
            look = restyle(look, default, *rules, own) if rules else restyle(look, default, own)
            if kind == _TEXTLESS:
                look = NO_TEXT
            if look.is_gap:
                gap = key
            if look.covers:
                self.is_covered = True
            known[key] = look, block, anchor, gap
        return look, block, anchor, gap

    def anchor_around(self, node: LexborNode | None) -> Anchor | None:
        """Without working out any style."""
        for _ in range(_ANCHOR_REACH):
            if node is None:
                break
            if (key := node.mem_id) in self._known:
                return self._known[key][2]
            if node.tag == "a":
                return self._anchor(key, node.attributes)
            node = node.parent
        return None

    def _meet(self, node: LexborNode) -> tuple[str, Style, int]:
        tag = node.tag or "-"
        met = self._tags[node.tag_id] = tag, self._defaults.get(tag, NO_STYLE), _KINDS.get(tag, _INLINE)
        return met

    def _anchor(self, key: int, attributes: dict[str, str | None]) -> Anchor:
        return self.anchors.get(key) or self.anchors.setdefault(key, Anchor(attributes))
