"""How text looks at one place in a page: the cascade and inheritance, for the few things that decide legibility."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from msgspec import Struct

from nbfilterd.mail.html.declarations import Style
from nbfilterd.mail.html.properties import DOUBT, INHERIT, ROOMY, Effect, effects_of
from nbfilterd.mail.html.values import BLACK, CLEAR, EM, WHITE, Colour, contrast, laid_over
from nbfilterd.mail.sight import DOUBTFUL, HIDDEN, PLAIN

_TINY, _SMALL, _HUGE = 3, 7, 200  # pixels
_NO_CONTRAST, _FAINT = 0.05, 0.2
_MOST_NUDGES = 60  # pixels of negative margins, one inside another
_MAX_VARIABLES = 200
_MAX_VALUE = 200
_VARIABLE = re.compile(r"var\(\s*+(--[\w-]++)\s*+(?:,[^()]*+)?\)")
_SEALED = frozenset({"display", "gone", "doubt", "moved", "position"})
_BOX_SLOTS = _SEALED - {"display"} | {"opacity", "nudge", "placed", "clips-x", "clips-y", "unbroken"}
_SIDES = ("left", "top", "right", "bottom")


class Ink(Struct, frozen=True, gc=False):
    """What is inherited, but can be set anew."""

    size: float = EM
    colours: tuple[Colour, ...] = (BLACK,)  # each that it may be; none if unknown
    body_colours: tuple[Colour, ...] = (BLACK,)
    ground: Colour | None = WHITE
    block_ground: Colour | None = WHITE  # an inline element's background does not reach behind the blocks in it
    visibility: int = PLAIN
    lines: int = PLAIN
    keeps_lines: bool = False
    variables: tuple[Effect, ...] = ()


class Box(Struct, frozen=True, gc=False):
    """What nothing inside an element can undo."""

    sight: int = PLAIN
    opacity: float = 1
    nudges: float = 0
    is_moved: bool = False
    is_clipped: bool = False


class Look(Struct, frozen=True, eq=False, gc=False):
    """Looks are shared, and compared by identity."""

    ink: Ink
    box: Box
    sight: int  # of text
    is_gap: bool  # the element is a screen high
    covers: bool  # it is opaque, and may lie over other text


@lru_cache(maxsize=4096)
def _look(ink: Ink, box: Box, is_gap: bool = False, covers: bool = False) -> Look:
    size = HIDDEN if ink.size <= _TINY else PLAIN if _SMALL <= ink.size < _HUGE else DOUBTFUL
    return Look(ink, box, max(box.sight, ink.visibility, ink.lines, size, _contrast(ink, box.opacity)), is_gap, covers)


def _contrast(ink: Ink, opacity: float) -> int:
    if not ink.colours or not ink.ground:
        return DOUBTFUL
    contrasts = [contrast(each, ink.ground) * opacity for each in ink.colours]
    return HIDDEN if max(contrasts) < _NO_CONTRAST else DOUBTFUL if min(contrasts) < _FAINT else PLAIN


BLANK_PAGE = _look(Ink(), Box())
NO_TEXT = Look(Ink(), Box(HIDDEN), HIDDEN, False, False)
"""Inside a script or a style sheet."""


@lru_cache(maxsize=16384)
def restyle(outer: Look, *styles: Style) -> Look:
    """The look inside an element that has these styles, the weakest first."""
    effects: list[Effect] = []
    for style in styles:
        effects += style.normal
    for style in styles:
        effects += style.important
    said = dict(effects)
    variables = outer.ink.variables
    if "variables" in said:
        variables = tuple(dict([*variables, *(value for slot, value in effects if slot == "variables")]).items())
        if len(variables) > _MAX_VARIABLES:
            variables = ()
    if "var" in said:
        said = dict(_substituted(effects, dict(variables)))
    ink, box = _ink(outer.ink, said, variables), outer.box
    if said.get("display") or not _BOX_SLOTS.isdisjoint(said):
        box = _box(box, said)
    is_shown = box.sight < HIDDEN and ink.visibility < HIDDEN
    is_opaque = said.get("background", CLEAR) != CLEAR or said.get("picture") or "image" in said
    covers = is_shown and ("covers" in said or bool(box.is_moved and is_opaque))
    return _look(ink, box, said.get("display") != HIDDEN and outer.box.sight < HIDDEN and "gap" in said, covers)


def _substituted(effects: list[Effect], variables: dict[str, str]) -> Iterable[Effect]:
    for slot, value in effects:
        if slot != "var":
            yield slot, value
            continue
        css = _VARIABLE.sub(lambda found: variables.get(found[1], "var(")[:_MAX_VALUE], value[1][:_MAX_VALUE])
        yield from (DOUBT,) if "var(" in css or not css else effects_of(value[0], css)


def _ink(outer: Ink, said: dict[str, Any], variables: tuple[Effect, ...]) -> Ink:
    size = outer.size
    if "size" in said:
        number, is_factor = said["size"]
        size = min(round(number * size if is_factor else number, 1), _HUGE)
    colours, visibility, lines = (
        said.get("colour", INHERIT),
        said.get("visibility", INHERIT),
        said.get("lines", INHERIT),
    )
    if colours == INHERIT:
        colours = outer.colours
        if "old table" in said and colours != outer.body_colours:  # it takes the body's, unless a client frames it
            colours = colours and outer.body_colours and (colours[0], outer.body_colours[0])
    is_block = said.get("block")
    ground = None if is_block and outer.ground != outer.block_ground else outer.ground
    background = said.get("background", CLEAR)
    if background is None or said.get("picture"):
        ground = None
    elif (
        background[3] and _is_below(said, _SMALL, "height", "max-height", "width", "max-width") and not said.get("cell")
    ):
        ground = None  # the text spills out of it
    elif background[3] == 1:
        ground = background
    elif background[3] and ground:
        ground = laid_over(background, ground)
    return Ink(
        size,
        colours,
        colours if "body" in said else outer.body_colours,
        ground,
        ground if is_block else outer.block_ground,
        outer.visibility if visibility == INHERIT else visibility,
        outer.lines if lines == INHERIT else lines,
        said.get("pre", outer.keeps_lines),
        variables,
    )


def _box(outer: Box, said: dict[str, Any]) -> Box:
    opacity, nudges = outer.opacity * said.get("opacity", 1), outer.nudges + said.get("nudge", 0)
    offset = max(said.get(side, PLAIN) for side in _SIDES) if said.get("placed") else PLAIN
    sights = [outer.sight, offset, *[said[slot] for slot in _SEALED.intersection(said)]]
    is_clipped = outer.is_clipped
    if (said.get("clips-x") or said.get("clips-y")) and not said.get("cell"):
        is_clipped = True
        if said.get("block") and _is_below(said, _TINY, "height", "max-height", "width", "max-width"):
            sights.append(HIDDEN)
        elif _is_below(said, float("inf"), "height", "max-height") or _is_below(said, ROOMY, "width", "max-width"):
            sights.append(DOUBTFUL)
    if nudges > _MOST_NUDGES or (is_clipped and said.get("unbroken")):
        sights.append(DOUBTFUL)
    if opacity < _NO_CONTRAST:
        sights.append(HIDDEN)
    is_moved = outer.is_moved or bool(offset or said.get("position") or "moved" in said)
    return Box(max(sights), opacity, nudges, is_moved, is_clipped)


def _is_below(said: dict[str, Any], pixels: float, *slots: str) -> bool:
    return any(extent is not None and extent < pixels for extent in map(said.get, slots))
