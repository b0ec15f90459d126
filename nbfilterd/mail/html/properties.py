"""What one CSS declaration does to the legibility of text, as effects: a slot, and its new value.

A property or a value that is not known here casts doubt. So a new way to hide text needs no new code.
"""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from nbfilterd.mail.html.values import CLEAR, EM, colour, pixels, quantity
from nbfilterd.mail.sight import DOUBTFUL, HIDDEN, PLAIN

Effect = tuple[str, Any]
Effects = tuple[Effect, ...]

DOUBT: Effect = ("doubt", DOUBTFUL)
MOVED: Effect = ("moved", DOUBTFUL)  # out of its place, so it may also lie over other text
GAP: Effect = ("gap", True)  # what follows is a screen further down
INHERIT = "inherit"

SCREEN_HEIGHT = 1000  # pixels, as all that follow
ROOMY = 200
_OFF_SCREEN = 500
_WIDER_THAN_A_SCREEN = 2500
_NUDGE = 20

_HARMLESS = re.compile(
    r"(?:mso|-[a-z]+|v|size-adjust|white-space-collapse|list|flex|align|justify|place|word|page|break|table|object|scroll|scrollbar|transition"
    r"|text-(?:align|decoration|underline|size|rendering|transform|overflow|wrap|justify|autospace|emphasis)"
    r"|font-(?:family|weight|style|variant|stretch|kerning|feature|smoothing|optical|variation|synthesis|language)"
    r"|background-(?:size|repeat|position|attachment|origin)|border.*-(?:radius|color|style|collapse)"
    r"|outline-(?:color|style)|supported-color-schemes|(?:box|caret|user|tap|pointer)-(?!shadow)\w+"
    r"|float|clear|cursor|direction|unicode-bidi|hyphens|orphans|widows|z-index|appearance|resize|quotes|line-break"
    r"|overflow-wrap|image-rendering|interpolation-mode|nbsp-mode|print-color-adjust|empty-cells|caption-side"
    r"|tab-size|touch-action|transform-origin|fill|stroke|valign|bgcolor|cellpadding|cellspacing)(?:-.*)?"
)
_SPACE = re.compile(r"(?:margin|padding|border|(?:row-|column-)?gap)(?:-.*)?")
_SNUG = re.compile(r"(?:(?:\d\d?(?:px|pt)?|[a-z]++|#\w++)(?: |\Z))*+")  # as nearly all spaces are
_MOVES = re.compile(r"transform|translate|offset.*|inset.*|grid-(?:area|row|column).*")
_WORD = re.compile(r"(?:[^\s(,/]++|\((?:[^()]++|\([^()]*+\))*+\)?)++|/")
_DEFAULTS = ("none", "normal", "auto", "initial", "unset", "revert", "inherit")
_HARMLESS_VALUES = {"opacity": 1, "background": CLEAR} | dict.fromkeys(("height", "max-height", "width", "max-width"))
_NO_VALUES = ("", "null", "undefined")  # templates leave these behind, and browsers skip them
_BLOCKS = {"block", "flex", "grid", "list-item", "flow-root", "table", "table-cell", "table-row", "table-caption"}
_BLOCKS |= {
    "inline-block",
    "inline-flex",
    "inline-table",
    "table-row-group",
    "table-header-group",
    "table-footer-group",
}
_SIZES = {"xx-small": 9, "x-small": 10, "small": 13, "medium": EM, "large": 18, "x-large": 24, "xx-large": 32}
_SIZES |= {"xxx-large": 48, "initial": EM}
_FACTORS = {"smaller": 0.83, "larger": 1.2, "inherit": 1, "unset": 1}
_PER_OWN_SIZE = {"em": 1, "%": 0.01, "ex": 0.5, "ch": 0.5}
_PLACEMENTS = {"repeat", "no-repeat", "repeat-x", "repeat-y", "top", "bottom", "left", "right", "center", "scroll"}
_PLACEMENTS |= {"fixed", "cover", "contain", "/", "border-box", "padding-box", *_DEFAULTS}
_USUAL_PLACEMENT = re.compile(r"(?:none ?)?(?:(?:no-)?repeat ?)?(?:scroll ?)?(?:0(?:%|px)? 0(?:%|px)?)?")
_FAMILY = r"""(?:"[^"]*"|'[^']*'|(?!inherit|initial|unset|revert|default)-?[a-z][\w-]*(?: [a-z][\w-]*)*)"""
_USUAL_FONT = re.compile(
    r"(?:(?:normal|italic) )?(?:normal )?(?:(?:normal|bold|[1-9]00) )?"
    r"[\w.%-]+(?: ?/ ?(?:[\d.]+(?:px|pt|em|%)?|normal))?"
    rf" {_FAMILY}(?: ?, ?{_FAMILY})*"
)
_FONT_STYLES = {
    "normal",
    "italic",
    "oblique",
    "bold",
    "bolder",
    "lighter",
    "small-caps",
    *map(str, range(100, 901, 100)),
}


def effects_of(name: str, value: str) -> Effects:
    """Both in lower case."""
    if name.startswith("--"):
        return (("variables", (name, value)),)
    if value in _NO_VALUES or not (read := _reader(name)):
        return ()
    return (("var", (name, value)),) if "var(" in value else read(value)


@lru_cache(maxsize=1024)
def _reader(name: str) -> Callable[[str], Effects] | None:
    """None for a property that is harmless at any value."""
    bare = name.removeprefix("-webkit-")
    if read := _READERS.get(bare):
        return read if bare == name else lambda value: tuple(map(as_possible, read(value)))
    if _HARMLESS.fullmatch(bare):
        return None
    if _SPACE.fullmatch(bare):
        return partial(_space, name)
    return lambda value: () if value in _DEFAULTS else (MOVED if _MOVES.fullmatch(bare) else DOUBT,)


def as_possible(effect: Effect) -> Effect:
    """An effect that may or may not take hold can cast doubt, and can never bring text into sight."""
    slot, value = effect
    if effect in (MOVED, ("position", DOUBTFUL)):
        return MOVED
    if slot == "size":
        is_harmless = value[0] >= (1 if value[1] else _SIZES["xx-small"])
    elif slot in _HARMLESS_VALUES:
        is_harmless = value == _HARMLESS_VALUES[slot]
    else:
        is_harmless = slot in ("block", "cell", "pre", "nudge") or value in (PLAIN, INHERIT)
    return effect if slot in ("gap", "covers") else ("harmless", PLAIN) if is_harmless else DOUBT


def is_always_dark(scheme: str) -> bool:
    """Such a page starts from other colours than black on white."""
    return "dark" in scheme and "light" not in scheme


def _display(value: str) -> Effects:
    if value in _BLOCKS or value in ("inline", "initial", "unset"):
        return ("display", PLAIN), ("block", value in _BLOCKS), ("cell", value.startswith("table"))
    return (("display", HIDDEN),) if value == "none" else () if value == INHERIT else (DOUBT,)


def _visibility(value: str) -> Effects:
    known = {"visible": PLAIN, "initial": PLAIN, "hidden": HIDDEN, "collapse": HIDDEN, "inherit": INHERIT}
    return (("visibility", known.get(value, DOUBTFUL)),)


def _opacity(value: str) -> Effects:
    found = quantity(value)
    if not found or found[1] not in ("", "%"):
        return (DOUBT,)
    return (("opacity", min(max(found[0] / (100 if found[1] else 1), 0), 1)),)


def _colour(value: str) -> Effects:
    """The slot holds every colour that the text may have."""
    if value in ("inherit", "unset", "currentcolor"):
        return (("colour", INHERIT),)
    found = colour("black" if value == "initial" else value)
    return () if _is_no_colour(value) else (("colour", (found,) if found else ()),)


def _background_colour(value: str) -> Effects:
    if value in ("initial", "unset", "inherit"):
        return (("background", CLEAR),)
    return () if _is_no_colour(value) else (("background", colour(value)),)


def _is_no_colour(value: str) -> bool:
    return value in ("none", "auto") or (value.startswith("#") and not colour(value))


def _background(value: str) -> Effects:
    """Words of placement in the wrong order or number would make a browser drop it all."""
    words = _WORD.findall(value)
    rest = [word for word in words if word not in _PLACEMENTS and not quantity(word)]
    found = colour(rest[0]) if len(rest) == 1 else None if rest else CLEAR
    effects = ("background", found), ("picture", PLAIN)
    is_valid = (
        found is None or len(words) == 1 or _USUAL_PLACEMENT.fullmatch(" ".join(it for it in words if it not in rest))
    )
    return effects if is_valid else tuple(map(as_possible, effects))


def _font_size(value: str) -> Effects:
    """The slot holds a number, and whether it is a factor of the outer size."""
    if value in _SIZES or value in _FACTORS:
        return (("size", (_SIZES.get(value) or _FACTORS[value], value in _FACTORS)),)
    if not (found := quantity(value)):
        return (DOUBT,)
    number, unit = found
    size = (number * _PER_OWN_SIZE[unit], True) if unit in _PER_OWN_SIZE else (_rounded_size(pixels(value) or 0), False)
    if number < 0:
        return ()
    return (("size", size),) if unit or not number else (as_possible(("size", size)),)  # only old pages may omit it


def _rounded_size(size: float) -> float:
    """The fewer values there are, the fewer looks must be worked out."""
    return EM if EM - 2 <= size < ROOMY else size


def _font(value: str) -> Effects:
    words = [word for word in _WORD.findall(value) if word not in _FONT_STYLES]
    if len(words) < 2:
        return () if value == INHERIT else (DOUBT,)
    effects = _font_size(words[0]) + _line_height(words[2] if words[1] == "/" and words[2:] else "normal")
    return effects if _USUAL_FONT.fullmatch(value) else tuple(map(as_possible, effects))


def _line_height(value: str) -> Effects:
    if value == INHERIT:
        return (("lines", INHERIT),)
    found = quantity(value)
    height = found and (found[0] * EM * {"": 1, "%": 0.01}[found[1]] if found[1] in ("", "%") else pixels(value))
    return (("lines", PLAIN if value in _DEFAULTS or EM / 2 <= (height or 0) < _OFF_SCREEN else DOUBTFUL),)


def _extent(name: str, value: str) -> Effects:
    """The slot holds pixels, or None where there is room for any text."""
    found = pixels(value)
    if found is None:
        return ((name, None if value in _DEFAULTS or value.endswith("-content") else _NUDGE),)
    if name == "width" and found >= _WIDER_THAN_A_SCREEN:
        return (DOUBT,)
    if found < 0 or (name.endswith("width") and found >= ROOMY):
        return ()
    if value.endswith("%") and found >= ROOMY:
        return ((name, None),)
    extent = (name, found if found < EM / 2 else _NUDGE)
    return (extent, GAP) if found >= SCREEN_HEIGHT and name == "height" else (extent,)


def _least_height(value: str) -> Effects:
    return (GAP,) if (pixels(value) or 0) >= SCREEN_HEIGHT else ()


def _overflow(slots: str, value: str) -> Effects:
    return tuple((f"clips-{axis}", value not in ("visible", "initial", "unset")) for axis in slots)


def _space(name: str, value: str) -> Effects:
    """Margins, padding and borders. Once one is too wide, no later declaration lifts the doubt."""
    if _SNUG.fullmatch(value):
        return ()
    sizes = [0.0]
    for word in _WORD.findall(value):
        if word[0] in "+-.0123456789" or ("(" in word and not word.startswith(("rgb", "hsl"))):
            if (size := pixels(word)) is None:
                return (MOVED,) if "(" in word else (DOUBT,)
            sizes.append(size)
    if min(sizes) <= -_OFF_SCREEN and name == "margin-left":
        return (("gone", HIDDEN),)
    if min(sizes) < -_NUDGE:
        return (MOVED,)
    if max(sizes) >= _OFF_SCREEN:
        return (GAP,) * (max(sizes) >= SCREEN_HEIGHT) + (DOUBT,) * (not name.endswith(("top", "bottom")))
    return (("nudge", -min(sizes)),) if min(sizes) else ()


def _position(value: str) -> Effects:
    if value in ("static", "relative", *_DEFAULTS):
        return ("position", PLAIN), ("placed", value == "relative")
    return ("position", DOUBTFUL), ("placed", True)


def _offset(side: str, value: str) -> Effects:
    distance = 0 if value in _DEFAULTS else pixels(value)
    if distance is not None and abs(distance) <= _NUDGE:
        return ((side, PLAIN),)
    return ((side, HIDDEN if distance and distance <= -_OFF_SCREEN and side in ("left", "top") else DOUBTFUL),)


def _within(least: float, most: float, harm: Effect, value: str) -> Effects:
    """For properties that are harmless while their lengths are small."""
    words = [word for word in _WORD.findall(value) if word not in (*_DEFAULTS, "solid", "inset") and not colour(word)]
    sizes = [pixels(word) for word in words]
    return () if all(size is not None and least <= size <= most for size in sizes) else (harm,)


def _indent(value: str) -> Effects:
    return (
        (("gone", HIDDEN),) if (pixels(value) or 0) <= -_OFF_SCREEN else _within(-3 * _NUDGE, 5 * _NUDGE, DOUBT, value)
    )


_READERS: dict[str, Callable[[str], Effects]] = {
    "display": _display,
    "visibility": _visibility,
    "opacity": _opacity,
    "color": _colour,
    "background": _background,
    "background-color": _background_colour,
    "background-image": lambda value: (("picture", PLAIN if value in _DEFAULTS else DOUBTFUL),),
    "background-clip": lambda value: () if value.endswith("-box") or value in _DEFAULTS else (DOUBT,),
    "font": _font,
    "font-size": _font_size,
    "line-height": _line_height,
    "white-space": lambda value: (
        ("pre", value.startswith(("pre", "break"))),
        ("unbroken", value in ("nowrap", "pre")),
    ),
    "min-height": _least_height,
    "min-width": lambda value: (DOUBT,) if (pixels(value) or 0) >= _WIDER_THAN_A_SCREEN else (),
    "vertical-align": lambda value: (MOVED,) if abs(pixels(value) or 0) > ROOMY or "(" in value else (),
    "color-scheme": lambda value: (DOUBT,) if is_always_dark(value) else (),
    "overflow": partial(_overflow, "xy"),
    "overflow-x": partial(_overflow, "x"),
    "overflow-y": partial(_overflow, "y"),
    "position": _position,
    "text-indent": _indent,
    "letter-spacing": partial(_within, -2, _NUDGE, DOUBT),
    "word-spacing": partial(_within, -4, 5 * _NUDGE, DOUBT),
    "text-stroke-width": partial(_within, 0, 1, DOUBT),
    "text-shadow": partial(_within, -_NUDGE, _NUDGE, DOUBT),
    "box-shadow": partial(_within, -5 * _NUDGE, 5 * _NUDGE, ("covers", True)),
    "zoom": lambda value: () if value in ("1", "100%", *_DEFAULTS) else (DOUBT,),
    "all": lambda value: (DOUBT,),
    **{name: partial(_within, -_NUDGE, _NUDGE, DOUBT) for name in ("outline", "outline-width", "outline-offset")},
    **{name: partial(_extent, name) for name in ("height", "max-height", "width", "max-width")},
    **{side: partial(_offset, side) for side in ("left", "top", "right", "bottom")},
}
