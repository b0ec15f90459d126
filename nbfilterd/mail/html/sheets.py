"""The rules of a style sheet that bear on legibility.

tinycss2 would take several times as long over a sheet as all else that is done with a message. So only its braces are
found here, and after anything irregular no rule is taken as certain.
"""

import re
from functools import lru_cache

from msgspec import Struct

from nbfilterd.mail.html.declarations import NO_STYLE, UNREADABLE, Style, possible, style_of, style_with
from nbfilterd.mail.html.media import holds
from nbfilterd.mail.html.properties import GAP, MOVED
from nbfilterd.mail.html.selectors import EVERYTHING, Selector, selectors_in
from nbfilterd.mail.limits import KIB, MAX_CSS, MAX_STYLE

_STRING = r""""(?:[^"\\\n]++|\\.)*+"|'(?:[^'\\\n]++|\\.)*+'"""
_INNER = rf"""[^{{}}()\[\]"'\\/]++|/(?!\*)|\\.|{_STRING}"""
_BRACKETS = rf"\((?:{_INNER}|\((?:{_INNER}|\([^(){{}}]*+\))*+\))*+\)|\[(?:{_INNER})*+\]"
_COMMENT = r"/\*.*?(?:\*/|\Z)"
_UP_TO_BRACE = re.compile(rf"((?:{_INNER}|{_COMMENT}|{_BRACKETS})*+)(.|\Z)", re.DOTALL)
_COMMENT_OR_STRING = re.compile(rf"{_COMMENT}|({_STRING}|\\.|\([^()]*+\))", re.DOTALL)
_STATEMENTS = re.compile(rf"(?:\s++|<!--|-->|@(?:[^;(\"']++|{_STRING}|\([^()]*+\))*+;)*+")
_INLINE_FILE = re.compile(r"@(?:import[^;]{0,20}|font-face[^}]{0,300})data:", re.IGNORECASE)
_NO_RULES = ("@font-face", "@page", "@keyframes", "@-webkit-keyframes", "@-moz-", "@-ms-", "@list", "@counter-style")
_FIRST_NAME = re.compile(r",\s*+(?:[\w-]*+(?=[.#]))?([.#]?[\w-]*+)")
_NAMELESS = re.compile(r"[+~|\\/]|[^ -~\s]")
_MAX_NESTING = 20
_MAX_CACHED = KIB * KIB  # characters of sheets; what is made of them can be a hundred times the size


class Rule(Struct, frozen=True, gc=False):
    """As it is written."""

    place: int
    selectors: str
    declarations: str
    is_certain: bool


Sheet = dict[str, list[Rule]]
"""Each rule under names of which an element that it picks, or one of that element's ancestors, must bear one."""

AT_ONCE = ""
"""The name for rules that have no such names."""


class _Block(Struct, gc=False):
    applies: bool | None  # None: it may
    selectors: str = ""  # of the rule that it is, or is nested in


class _Caches:
    """Those that hold sheets or their parts. Entries differ too much in size for their number to be a bound."""

    size = 0

    @classmethod
    def make_room(cls, size: int) -> None:
        cls.size += size
        if cls.size > _MAX_CACHED:
            cls.size = size
            for cached in (read_sheet, meaning_of, selectors_in):
                cached.cache_clear()


@lru_cache(maxsize=512)  # bulk senders use one sheet again and again
def read_sheet(sheet: str, media: str, is_certain: bool) -> Sheet | None:
    """None if it cannot be read."""
    _Caches.make_room(len(sheet) + len(media))
    if "@" in sheet and _INLINE_FILE.search(sheet):
        return None
    rules: Sheet = {}
    blocks, text = [_Block(holds(media[:MAX_STYLE]))], ""
    repeated = 0  # characters of selectors, which are filed again for each rule that is nested in theirs
    for place, (piece, end) in enumerate(_UP_TO_BRACE.findall(sheet)):
        text += piece
        if end not in "{}":
            text, is_certain = "" if end in "\"'" else f"{text} ", False
            continue
        applies, selectors = blocks[-1].applies, blocks[-1].selectors
        if applies is not False and "/*" in text:
            text = _COMMENT_OR_STRING.sub(_without_comment, text)
        if end == "{":
            repeated += len(selectors)
            if len(blocks) > _MAX_NESTING or repeated > MAX_CSS // 4:
                return None
            if selectors:
                declarations, _, text = text.rpartition(";")
                _file(Rule(place, selectors, declarations, False), rules)
            blocks.append(blocks[-1] if applies is False else _opened(blocks[-1], text))
        else:
            if selectors and applies is not False:
                _file(Rule(place, selectors, text, is_certain and bool(applies)), rules)
            if len(blocks) > 1:
                blocks.pop()
            else:
                is_certain = False
        text = ""
    return rules


def _file(rule: Rule, rules: Sheet) -> None:
    selectors = rule.selectors
    for name in [AT_ONCE] if _NAMELESS.search(selectors) else _FIRST_NAME.findall(f",{selectors.lower()}"):
        rules.setdefault(name, []).append(rule)


def _without_comment(found: re.Match[str]) -> str:
    """One that stands between two parts of a name still parts them."""
    before = found.string[found.start() - 1 : found.start()]
    return found[1] or ("/**/" if before.isalnum() and found.string[found.end() : found.end() + 1].isalnum() else "")


def _opened(outer: _Block, prelude: str) -> _Block:
    prelude = prelude.strip()
    if prelude.startswith(("@", "<", "-")) and (skipped := _STATEMENTS.match(prelude)):
        prelude = prelude[skipped.end() :]
    if not prelude.startswith("@"):
        # A nested rule picks some of what its own selector would.
        return (
            _Block(None, prelude.replace("&", ":scope").lstrip(">+~ "))
            if outer.selectors
            else _Block(outer.applies, prelude)
        )
    if prelude.lower().startswith(_NO_RULES):
        return _Block(False)
    answer = holds(prelude[6:MAX_STYLE]) if prelude[:6].lower() == "@media" else None
    return _Block(outer.applies if answer else answer, outer.selectors)


@lru_cache(maxsize=4096)
def meaning_of(rule: Rule) -> list[tuple[Selector, Style]]:
    style = style_of(rule.declarations) if len(rule.declarations) <= MAX_STYLE else UNREADABLE
    if style is NO_STYLE:
        return []
    selectors, is_exact = selectors_in(rule.selectors) if len(rule.selectors) <= MAX_STYLE else ((EVERYTHING,), False)
    applied = style if rule.is_certain and is_exact else possible(style)
    found = [(each, _of_ornament(style) if each.is_ornament else applied) for each in selectors]
    return [pair for pair in found if pair[1] is not NO_STYLE]


def _of_ornament(style: Style) -> Style:
    """What `::before` and `::after` can do to the text around them."""
    effects = possible(style).important
    is_opaque = any(slot == "background" for slot, _ in style.normal + style.important)
    found = (("covers", True),) * (MOVED in effects and is_opaque) + (GAP,) * (GAP in effects)
    return style_with(found) if found else NO_STYLE
