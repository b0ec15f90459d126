"""CSS lengths and colours, read by tinycss2. None stands for a value that is not understood."""

import re
from functools import lru_cache

from tinycss2 import parse_one_component_value
from tinycss2.color4 import parse_color

Colour = tuple[float, float, float, float]
"""Red, green, blue and opacity, each from 0 to 1."""

BLACK: Colour = (0, 0, 0, 1)
WHITE: Colour = (1, 1, 1, 1)
CLEAR: Colour = (0, 0, 0, 0)

EM = 16.0
_PIXELS = {"": 1, "px": 1, "pt": 4 / 3, "pc": 16, "in": 96, "cm": 37.8, "mm": 3.78, "q": 0.945, "em": EM, "rem": EM}
_PIXELS |= {"ex": EM / 2, "ch": EM / 2, "%": 6, "vw": 10, "vh": 10, "vmin": 10, "vmax": 10}
_SYSTEM_COLOURS = {"windowtext": BLACK, "canvastext": BLACK, "window": WHITE, "canvas": WHITE}
# The usual spellings, which are read here in a tenth of the time.
_QUANTITY = re.compile(r"(-?(?:[0-9]*+\.)?[0-9]++)([a-z]*+|%)")
_HEX = re.compile("#[0-9a-f]{6}")
_RGB = re.compile(r"rgb\(([0-9]++), ?([0-9]++), ?([0-9]++)\)")
_LONGEST = 100  # characters; tinycss2 recurses into brackets
_LARGEST = 1e6


@lru_cache(maxsize=4096)
def quantity(word: str) -> tuple[float, str] | None:
    """A number and its unit."""
    if len(word) > _LONGEST or word.isalpha() or word.startswith(("#", "rgb", "url")):
        return None
    if usual := _QUANTITY.fullmatch(word):
        number, unit = float(usual[1]), usual[2]
    elif (token := parse_one_component_value(word)).type in ("number", "percentage", "dimension"):
        number, unit = token.value, "%" if token.type == "percentage" else getattr(token, "lower_unit", "")
    else:
        return None
    return (min(max(number, -_LARGEST), _LARGEST), unit) if unit in _PIXELS else None


def pixels(word: str) -> float | None:
    """Relative lengths are taken on a page of usual size."""
    found = quantity(word)
    return found and found[0] * _PIXELS[found[1]]


@lru_cache(maxsize=4096)
def colour(word: str) -> Colour | None:
    if len(word) > _LONGEST or _QUANTITY.fullmatch(word):
        return None
    if _HEX.fullmatch(word):
        return _opaque(*bytes.fromhex(word[1:]))
    if usual := _RGB.fullmatch(word):
        return _opaque(*[min(int(channel), 255) for channel in usual.groups()])
    try:
        found = parse_color(word)
        if found is None or isinstance(found, str):
            return _SYSTEM_COLOURS.get(word)
        red, green, blue = (min(max(channel or 0, 0), 1) for channel in found.to("srgb").coordinates)
    except NotImplementedError, ArithmeticError, ValueError:  # wide colour spaces, and absurd numbers
        return None
    return red, green, blue, found.alpha


def _opaque(red: int, green: int, blue: int) -> Colour:
    return red / 255, green / 255, blue / 255, 1


def laid_over(top: Colour, bottom: Colour) -> Colour:
    red, green, blue = (upper * top[3] + lower * (1 - top[3]) for upper, lower in zip(top[:3], bottom, strict=False))
    return red, green, blue, 1


def contrast(text: Colour, ground: Colour) -> float:
    """From 0 to 1. Each primary counts by how bright the eye finds it."""
    apart = 0.3 * abs(text[0] - ground[0]) + 0.59 * abs(text[1] - ground[1]) + 0.11 * abs(text[2] - ground[2])
    return apart * text[3]
