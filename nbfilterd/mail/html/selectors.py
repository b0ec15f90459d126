"""CSS selectors, cut into steps that lexbor matches in bounded time. Through a whole one it may backtrack for ever."""

import re
from functools import lru_cache

from msgspec import Struct

_NAME = r"(?:[\w-]++|[^\x00-\x7f]|\\[0-9a-fA-F]{1,6}\s?|\\.)++"
_ARGUMENTS = r"\((?:[^()]++|\((?:[^()]++|\([^()]*+\))*+\))*+\)"
_PART = re.compile(
    rf"""\s*+(?P<comma>,)\s*+|\s*+(?P<joint>[>+~])\s*+|(?P<space>\s++)|(?P<id>#{_NAME})|(?P<tag>{_NAME})|(?P<any>\*)"""
    rf"""|(?P<trait>\.{_NAME}|\[(?:[^\]"']++|"[^"]*+"|'[^']*+')*+\])|(?P<pseudo>::?{_NAME}(?:{_ARGUMENTS})?)|.""",
    re.DOTALL,
)
_SPECIFICITY = {"id": 1 << 20, "trait": 1 << 10, "pseudo": 1 << 10, "tag": 1}
_NEVER = re.compile(r":(?:hover|visited|active|focus.*|target)|::(?:selection|placeholder|marker|-.*)")
_LONE_NAME = re.compile(r"[.#]?[a-zA-Z_][\w-]*")
_BAD_NAME = re.compile(r"\.-?[0-9]")
_ORNAMENT = re.compile(r"::?(?:before|after)")
_EXACT = re.compile(
    r":(?:root|link|any-link|empty|checked|(?:first|last|only)-(?:child|of-type)|not\((?:\.[\w-]+|\[[^\]]*\])\)"
    r"|nth-(?:last-)?(?:child|of-type)\((?:odd|even|[-+n\d ]+)\))"
)
_SHALLOW = re.compile(
    r":(?:not|is|where|has)\((?:>\s*)?(?:[^\s()~,:]|:hover|:\w+-child|,\s*)*\)"
)  # quick to match, though not to rank


class Selector(Struct, frozen=True, gc=False):
    steps: tuple[str, ...]  # each but the first starts with its combinator
    specificity: int
    searches: int  # how many times it may look through all of an element's ancestors, siblings or children
    is_ornament: bool = False  # it styles what stands before or after the element's content
    is_name: bool = False  # it is one tag, class or id


EVERYTHING = Selector(("*",), 0, 0)


@lru_cache(maxsize=2048)
def selectors_in(css: str) -> tuple[tuple[Selector, ...], bool]:
    """Those of a list, and whether they are exact. If not, they pick at least what a browser would."""
    lists: list[list[tuple[str, str]]] = [[]]
    for part in _PART.finditer(css):
        if part.lastgroup == "comma":
            lists.append([])
        else:
            lists[-1].append((part.lastgroup or "", part[part.lastgroup or 0]))
    found, is_exact = [], True
    for parts in lists:
        selector, is_own_exact = _selector(parts)
        found += [selector] if selector else []
        is_exact &= is_own_exact
    return tuple(found), is_exact


def _selector(parts: list[tuple[str, str]]) -> tuple[Selector | None, bool]:
    steps, specificity, searches = [""], 0, 0
    is_exact, is_ornament = True, False
    for kind, text in parts:
        specificity += _SPECIFICITY.get(kind, 0)
        if kind == "space" or text == "~":
            steps += [""] * (searches > 0)
            searches += 1
        elif kind == "pseudo":
            name = text.lower()
            if _NEVER.fullmatch(name):
                return None, not name.startswith("::-")
            is_ornament |= bool(_ORNAMENT.fullmatch(name))
            is_exact &= bool(_EXACT.fullmatch(name) or is_ornament)
            if not (_EXACT.fullmatch(name) or _SHALLOW.fullmatch(name)):
                text = "" if steps[-1][-1:] not in " >+~" else "*"
            searches += name.startswith((":nth", ":has")) or "-of-type" in name
        elif not kind or (
            kind == "trait" and _BAD_NAME.match(text)
        ):  # a namespace or the like; more often a typing mistake, for which browsers skip the rule
            return (EVERYTHING if text in "|&/" else None), False
        steps[-1] += " " if kind == "space" else text.lower() if kind == "tag" else text
    if steps[-1][-1:] in " >+~" or steps[0][0] in ">+~":
        return None, False
    is_name = len(steps) == 1 and bool(_LONE_NAME.fullmatch(steps[0]))
    return Selector(tuple(steps), specificity, searches, is_ornament, is_name), is_exact
