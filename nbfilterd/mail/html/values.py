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
_HEX = re.compile("#[0-9a-f]{6}")
_LONGEST = 100  # characters; tinycss2 recurses into brackets
_LARGEST = 1e6


@lru_cache(maxsize=4096)
def quantity(word: str) -> tuple[float, str] | None:
    """A number and its unit."""
    if len(word) > _LONGEST:
        return None
    if word.endswith("px") and word[:-2].isdecimal() and word.isascii():  # the commonest by far
        return min(int(word[:-2]), _LARGEST), "px"
    token = parse_one_component_value(word)
    if token.type not in ("number", "percentage", "dimension"):
        return None
    unit = "%" if token.type == "percentage" else getattr(token, "lower_unit", "")
    return (min(max(token.value, -_LARGEST), _LARGEST), unit) if unit in _PIXELS else None


def pixels(word: str) -> float | None:
    """Relative lengths are taken on a page of usual size."""
    found = quantity(word)
    return found and found[0] * _PIXELS[found[1]]


@lru_cache(maxsize=4096)
def colour(word: str) -> Colour | None:
    if _HEX.fullmatch(word):  # the commonest by far
        red, green, blue = (channel / 255 for channel in bytes.fromhex(word[1:]))
        return red, green, blue, 1
    try:
        found = parse_color(word) if len(word) <= _LONGEST else None
        if found is None or isinstance(found, str):
            return _SYSTEM_COLOURS.get(word)
        red, green, blue = (min(max(channel or 0, 0), 1) for channel in found.to("srgb").coordinates)
    except (NotImplementedError, ArithmeticError, ValueError):  # wide colour spaces, and absurd numbers
        return None
    return red, green, blue, found.alpha


def laid_over(top: Colour, bottom: Colour) -> Colour:
    red, green, blue = (upper * top[3] + lower * (1 - top[3]) for upper, lower in zip(top[:3], bottom, strict=False))
    return red, green, blue, 1


def contrast(text: Colour, ground: Colour) -> float:
    """From 0 to 1. Each primary counts by how bright the eye finds it."""
    apart = 0.3 * abs(text[0] - ground[0]) + 0.59 * abs(text[1] - ground[1]) + 0.11 * abs(text[2] - ground[2])
    return apart * text[3]
