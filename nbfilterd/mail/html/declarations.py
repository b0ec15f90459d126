"""A list of CSS declarations, from a rule or a `style` attribute, as the effects that it has."""

import re
from functools import lru_cache

import tinycss2
from msgspec import Struct

from nbfilterd.mail.html.properties import DOUBT, Effects, as_possible, effects_of

_STRING = r""""[^"\\\n]*+"|'[^'\\\n]*+'"""
# Mail repeats single declarations far more often than lists. This is one that a split at ";" cannot have cut wrongly.
_WHOLE = re.compile(rf"""(?:[^"'(){{}}\[\]\\/]++|/(?!\*)|{_STRING}|\((?:{_STRING}|[^(){{}}\[\]"'\\*]*+)\))*+""")
_NAME = re.compile(r"[-a-z][-\w]*")
_SPACES = " \t\r\n\f"


class Style(Struct, frozen=True, eq=False, gc=False):
    """Styles are shared, and compared by identity."""

    normal: Effects
    important: Effects = ()


style_with = lru_cache(maxsize=4096)(Style)
NO_STYLE = Style(())


UNREADABLE = Style((), (DOUBT,))
_CUT = Style(())


@lru_cache(maxsize=8192)
def style_of(css: str) -> Style:
    styles = tuple(filter(None, map(_declared, css.split(";"))))
    return _joined(_parsed(css) if _CUT in styles else styles)


@lru_cache(maxsize=4096)
def _joined(styles: tuple[Style, ...]) -> Style:
    normal: Effects = ()
    important: Effects = ()
    for style in styles:
        normal, important = normal + style.normal, important + style.important
    return style_with(normal, important) if styles else NO_STYLE


@lru_cache(maxsize=1024)
def possible(style: Style) -> Style:
    """For a rule that may or may not apply."""
    effects = tuple({each: None for each in map(as_possible, style.normal + style.important) if each[0] != "harmless"})
    return style_with((), effects) if effects else NO_STYLE


@lru_cache(maxsize=8192)
def _declared(css: str) -> Style | None:
    if not _WHOLE.fullmatch(css):
        return _CUT
    name, colon, value = css.lower().partition(":")
    value, mark, priority = value.partition("!")
    name = name.strip(_SPACES)
    if not (colon and _NAME.fullmatch(name)) or (mark and priority.strip(_SPACES) != "important"):
        return None
    return _single(name, value, bool(mark))


def _single(name: str, value: str, is_important: bool) -> Style | None:
    effects = effects_of(name, value.strip(_SPACES))
    return None if not effects else style_with((), effects) if is_important else style_with(effects, ())


def _parsed(css: str) -> tuple[Style, ...]:
    try:
        styles = [
            _single(each.lower_name, tinycss2.serialize(each.value).lower(), each.important)
            for each in tinycss2.parse_blocks_contents(css, skip_comments=True)
            if each.type == "declaration"
        ]
    except RecursionError, ValueError:  # brackets or digits by the thousand
        return (UNREADABLE,)
    return tuple(filter(None, styles))
