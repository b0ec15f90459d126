"""Whether a media query holds on a desktop screen in light mode. None means on some of them, or that we cannot tell."""

import re
from functools import lru_cache

from nbfilterd.mail.html.values import pixels

_NARROWEST, _WIDEST = 800, 2000  # pixels

_FEATURE = re.compile(r"\(\s*+(min-|max-)?([a-z-]++)\s*+(:|[<>]=?)\s*+([^\s()]++)\s*+\)")
_TYPES = {"all": True, "screen": True}
_SETTINGS = {"prefers-color-scheme": "light", "orientation": "landscape", "forced-colors": "none"}


@lru_cache(maxsize=1024)
def holds(queries: str) -> bool | None:
    answers = {_holds(query.strip()) for query in queries.lower().split(",")} if queries.strip() else {True}
    return True if True in answers else None if None in answers else False


def _holds(query: str) -> bool | None:
    terms = query.removeprefix("not ").removeprefix("only ").split(" and ")
    answers = {_term(term.strip()) for term in terms}
    answer = False if False in answers else None if None in answers else True
    return (False if answer else None) if query.startswith("not ") else answer


def _term(term: str) -> bool | None:
    if term.isalpha():
        return _TYPES.get(term, False)
    if not (found := _FEATURE.fullmatch(term)):
        return None
    bound, name, sign, value = found.groups()
    if name in _SETTINGS and not bound:
        return bool(value == _SETTINGS[name])
    side = {"min-:": ">", "max-:": "<"}.get(f"{bound}{sign}", "" if bound else sign[0])
    width = pixels(value) if value.endswith(("px", "em")) or value == "0" else None
    if name not in ("width", "device-width") or side not in ("<", ">") or width is None:
        return None
    return None if _NARROWEST <= width <= _WIDEST else (width < _NARROWEST) == (side == ">")
