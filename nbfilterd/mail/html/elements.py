"""The styles that HTML itself gives: to each kind of element, and by attributes such as `bgcolor`."""

import re
from collections.abc import Mapping
from functools import lru_cache

from nbfilterd.mail.html.declarations import Style, style_of, style_with
from nbfilterd.mail.html.values import colour
from nbfilterd.mail.sight import DOUBTFUL

_HEADINGS = "h1 h2 h3 h4 h5 h6"
_CELLS = "table tbody thead tfoot tr td th"
_BLOCKS = (
    "html body address article aside blockquote button caption center dd details dialog dir div dl dt fieldset figure"
    f" figcaption footer form header hgroup hr legend li listing main marquee menu nav ol option p plaintext pre search"
    f" section summary textarea ul xmp {_HEADINGS} {_CELLS}"
)
BREAKS_WORDS = frozenset(f"{_BLOCKS} br img text".split())
"""Any other tag, known or not, can stand inside a word without breaking it."""

HOLDS_NO_TEXT = frozenset({"script", "style", "title", "iframe", "noembed", "noframes"})
STYLING_ATTRIBUTES = frozenset({"bgcolor", "background", "color", "text", "size", "height", "hidden", "popover"})

_DEFAULTS = [
    (_BLOCKS, style_of("display:block").normal),
    (_CELLS, (("cell", True),)),  # grows with its text
    ("body", (("body", True),)),
    ("img", (("image", True),)),
    ("mark button", style_of("color:#000;background:#eee").normal),
    ("small sub sup h5", style_of("font-size:smaller").normal),
    ("h6 rt", style_of("font-size:0.6em").normal),
    ("pre listing plaintext xmp", (("pre", True),)),
    ("datalist rp", style_of("display:none").normal),
    # Closed, scrolled, drawn by other rules, or shown only by a client that lacks something.
    (
        "details dialog select textarea marquee svg math noscript object video audio canvas meter progress",
        (("doubt", DOUBTFUL),),
    ),
]
_DEFAULT_STYLES = {
    tag: style_with(tuple(effect for tags, effects in _DEFAULTS if tag in tags.split() for effect in effects))
    for tag in " ".join(tags for tags, _ in _DEFAULTS).split()
}
_OLD_DEFAULT_STYLES = _DEFAULT_STYLES | {"table": style_with((*_DEFAULT_STYLES["table"].normal, ("old table", True)))}

LINK = ":link"
"""Stands for the tag of an `a` that leads somewhere. Any other takes the colour of the text around it."""

_TAKES_BACKGROUND = frozenset(f"body marquee {_CELLS}".split())
_COLOUR_ATTRIBUTES = {"font": "color", "body": "text"}
_FONT_SIZES = ("x-small", "small", "medium", "large", "x-large", "xx-large", "xxx-large")
_FONT_SIZE = re.compile(r"([+-]?)[0-9]{1,9}")
_SCREEN_HIGH = re.compile(r"\s*+0*+[0-9]{4}")
_OLD_COLOUR = re.compile(r"#?([0-9a-f]{6})|(#[0-9a-f]{3}|[a-z]{3,20})")


def default_styles(is_standard: bool, link_colour: str) -> dict[str, Style]:
    """By tag. Browsers show a page that is not standard in quirks mode."""
    link = style_of(f"color:{old_colour(link_colour[:30]) if link_colour else ''}")
    styles = _DEFAULT_STYLES if is_standard else _OLD_DEFAULT_STYLES
    return styles | {LINK: link if link.normal else style_of("color:#00e")}


def attribute_style(tag: str, attributes: Mapping[str, str | None]) -> Style:
    css = "display:none;" if "hidden" in attributes or "popover" in attributes else ""
    if tag in _TAKES_BACKGROUND:
        if value := attributes.get("bgcolor"):
            css += f"background-color:{old_colour(value[:30])};"
        if attributes.get("background"):
            css += "background-image:url();"
    if tag in _COLOUR_ATTRIBUTES and (value := attributes.get(_COLOUR_ATTRIBUTES[tag])):
        css += f"color:{old_colour(value[:30])};"
    if tag == "font" and (value := attributes.get("size")):
        css += _old_size(value.lstrip()[:10])
    if (value := attributes.get("height")) and _SCREEN_HIGH.match(value):
        css += "min-height:100vh"
    return style_of(css)


@lru_cache(maxsize=64)
def _old_size(value: str) -> str:
    size = _FONT_SIZE.match(value)
    return f"font-size:{_FONT_SIZES[min(max(int(size[0]) + 3 * bool(size[1]), 1), 7) - 1]};" if size else ""


@lru_cache(maxsize=1024)
def old_colour(value: str) -> str:
    """As CSS. Browsers make a colour of any nonsense, which here is an unknown one."""
    value = value.strip().lower()
    if value == "transparent":
        return ""
    found = _OLD_COLOUR.fullmatch(value)
    css = found and (found[2] or f"#{found[1]}")
    return css if css and colour(css) and not css.startswith(("window", "canvas")) else "unknown"
