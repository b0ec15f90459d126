"""Just enough CSS to tell whether text can be seen. What is not understood hides nothing."""

import re
from functools import lru_cache
from operator import sub

from msgspec import Struct

from nbfilterd.mail.limits import MAX_RULES, MAX_STYLE

_Colour = tuple[int, ...]
_UNKNOWN: _Colour = ()  # a picture, or a colour that is not understood

# Sizes and offsets are taken only where they could hide something, which keeps the caches below small.
_DECLARATION = re.compile(
    r";\s*+(display|visibility|opacity|font(?:-size)?|color|background(?:-color|-image)?|overflow"
    r"|position|(?:max-)?(?:height|width)(?=\s*+:\s*+[012]\D)|(?:text-indent|left|top)(?=\s*+:\s*+-))\s*+:\s*+([^;!]*+)"
)
_LENGTH = re.compile(r"(-?\d{0,9}\.?\d{1,9})([a-z%]*)")
_PIXELS = {"em": 16, "rem": 16, "%": 0.16, "pt": 1.33, "pc": 16, "in": 96, "cm": 38, "mm": 3.8, "vw": 6, "vh": 6}
_HEX = re.compile(r"#?([0-9a-f]{6}|[0-9a-f]{3})")
_RGB = re.compile(r"rgba?\(\s*([0-9]{1,3})[\s,]+([0-9]{1,3})[\s,]+([0-9]{1,3})\s*(?:[,/]\s*([\d.]+)\s*)?\)")
_CLEAR = re.compile(r"transparent|rgba\([^)]*[,/]\s*0(?:\.0\d*)?\s*\)")
_NAMED = {"white": (255, 255, 255), "black": (0, 0, 0)}
_COMMENT = re.compile(r"/\*(?:[^*]*+\*(?!/)|(?!))*+[^*]*+(?:\*/)?")
_BLOCK = re.compile(r"([^{}]*+)\{((?:[^{}]++|\{[^{}]*+\}|(?!))*+)\}?|[^{]++")
_SIMPLE_SELECTOR = re.compile(r",\s*+(\w*+)([.#][\w-]++)?\s*+(?=,)")
_SMALLEST_READABLE = 3  # pixels
_FAR_OFF_SCREEN = -500  # pixels
_LEAST_OPACITY = 0.1
_LEAST_CONTRAST = 24  # summed over red, green and blue


class Look(Struct, frozen=True, eq=False):
    """How text looks at one place in a page. Looks are shared, and compared by identity."""

    is_hidden: bool
    is_gone: bool  # nothing inside can undo this
    is_tiny: bool
    is_invisible: bool
    colour: _Colour
    background: _Colour


@lru_cache(maxsize=1024)
def _look(is_gone: bool, is_tiny: bool, is_invisible: bool, colour: _Colour, background: _Colour) -> Look:
    contrast = sum(map(abs, map(sub, colour, background)))
    blends = bool(colour and background) and contrast < _LEAST_CONTRAST
    return Look(is_gone or is_tiny or is_invisible or blends, is_gone, is_tiny, is_invisible, colour, background)


PLAIN = _look(False, False, False, _NAMED["black"], _NAMED["white"])
NOT_TEXT = Look(True, True, False, False, _UNKNOWN, _UNKNOWN)
"""Inside a script or a style sheet."""


@lru_cache(maxsize=512)
def restyle(outer: Look, css: str) -> Look:
    """The look inside an element that has these declarations."""
    declarations = _declarations(css)
    return _apply(outer, tuple(declarations)) if declarations else outer


def add_rules(rules: dict[str, str], sheet: str) -> None:
    """Add the declarations for each `tag`, `.class` and `#id`. Those inside @media hold only on some screens."""
    for name, css in _rules(sheet):
        rules[name] = (rules.get(name, "") + css)[-MAX_STYLE:]


@lru_cache(maxsize=16)  # bulk senders use one sheet again and again
def _rules(sheet: str) -> list[tuple[str, str]]:
    found: list[tuple[str, str]] = []
    for selectors, css in _BLOCK.findall(_without_comments(sheet).replace("<!--", "").replace("-->", "")):
        if (simple := _SIMPLE_SELECTOR.findall(f",{selectors},")) and (declarations := _declarations(css)):
            said = f"{';'.join(map(':'.join, dict(declarations).items()))};"[-MAX_STYLE:]
            for tag, narrower in simple:
                found.append((narrower or tag.lower(), said))
    return found[:MAX_RULES]


def _without_comments(css: str) -> str:
    return _COMMENT.sub("", css) if "*" in css else css


def _declarations(css: str) -> list[tuple[str, str]]:
    return _DECLARATION.findall(f";{_without_comments(css).lower()};")


@lru_cache(maxsize=512)
def _apply(outer: Look, declarations: tuple[tuple[str, str], ...]) -> Look:
    said = {name: value.strip() for name, value in declarations}
    size = said.get("font-size") or said.get("font")
    colour = said.get("color", "inherit")
    background = said.get("background-image") or said.get("background-color") or said.get("background") or "none"
    is_invisible = said["visibility"] != "visible" if "visibility" in said else outer.is_invisible
    return _look(
        outer.is_gone or _is_gone(said),
        _is_below(size, _SMALLEST_READABLE) if size and size != "inherit" else outer.is_tiny,
        is_invisible or _CLEAR.fullmatch(colour) is not None,
        outer.colour if colour == "inherit" else _colour(colour),
        outer.background if background in ("inherit", "none", "transparent") else _colour(background),
    )


def _is_gone(said: dict[str, str]) -> bool:
    is_clipped = said.get("overflow") == "hidden" and any(
        _is_below(said.get(side), _SMALLEST_READABLE) for side in ("height", "max-height", "width", "max-width")
    )
    is_moved_off = "position" in said and any(_is_below(said.get(side), _FAR_OFF_SCREEN) for side in ("left", "top"))
    is_faded = "opacity" in said and _is_below(said["opacity"], _LEAST_OPACITY)
    is_pushed_off = "text-indent" in said and _is_below(said["text-indent"], _FAR_OFF_SCREEN)
    return said.get("display") == "none" or is_clipped or is_moved_off or is_faded or is_pushed_off


@lru_cache(maxsize=512)
def _is_below(length: str | None, pixels: float) -> bool:
    found = _LENGTH.match(length) if length else None
    return found is not None and float(found[1]) * _PIXELS.get(found[2], 1) < pixels


@lru_cache(maxsize=512)
def _colour(value: str) -> _Colour:
    if found := _HEX.fullmatch(value):
        return tuple(bytes.fromhex(found[1] if len(found[1]) == 6 else "".join(digit * 2 for digit in found[1])))
    if (found := _RGB.fullmatch(value)) and found[4] in (None, "1"):
        return tuple(map(int, found.groups()[:3]))
    return _NAMED.get(value, _UNKNOWN)
