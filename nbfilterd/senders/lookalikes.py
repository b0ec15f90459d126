"""Whether a name or a domain is made to pass for one of the site's."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import permutations

from nbfilterd.mail.links import registered_domain
from nbfilterd.tokens.disguises import as_latin

_MIN_MISSPELT = 6
"""Among shorter names, too many honest domains are one letter apart."""

_MAX_REORDERED = 4  # words of a name
_ALIKE = str.maketrans("01i|!ı345$@łøđħɑɡɩƖ", "ollllleassalodhagll")
_PAIRS = (("rn", "m"), ("vv", "w"), ("ß", "ss"))
_WORD = re.compile(r"[^\W_]+")


def skeleton(text: str) -> str:
    """The same for texts that a hurried reader takes for one another."""
    letters = unicodedata.normalize("NFKD", as_latin(text))
    text = "".join(letter for letter in letters if unicodedata.category(letter) not in ("Mn", "Cf"))
    text = as_latin(as_latin(text).lower()).translate(_ALIKE)
    for pair, letter in _PAIRS:
        text = text.replace(pair, letter)
    return text


def shows_name(shown: str, names: tuple[str, ...]) -> bool:
    """Whether the text has all the words of one of the names, in any order, or spells one without its spaces."""
    # These may stand for a letter, or between words.
    readings = [_WORD.findall(skeleton(text)) for text in {shown, re.sub(r"[|!$@]", " ", shown)}] if names else []
    return any(
        wanted <= set(words) or not joined.isdisjoint(["".join(words), *words])
        for words in readings
        for wanted, joined in _spellings(names)
    )


@lru_cache(maxsize=8)
def _spellings(names: tuple[str, ...]) -> list[tuple[set[str], set[str]]]:
    found = []
    for name in names:
        words = _WORD.findall(skeleton(name))
        words = [word for word in words if len(word) > 1 or not word.isascii()] or words  # initials come and go
        orders = permutations(words) if len(words) <= _MAX_REORDERED else [tuple(words)]
        found.append((set(words), set(map("".join, orders))))
    return found


@lru_cache(maxsize=4096)
def imitates(host: str, own_domains: tuple[str, ...]) -> bool:
    """For a host outside the own domains. The same name under another ending is no imitation: firms have several."""
    registered = registered_domain(host)
    name, _, ending = skeleton(_as_shown(registered)).partition(".")
    for own in own_domains:
        if registered == (own_registered := registered_domain(own)):
            continue
        own_name, _, own_ending = skeleton(_as_shown(own_registered)).partition(".")
        is_same_name = registered.partition(".")[0] == own_registered.partition(".")[0]
        is_misspelt = len(own_name) >= _MIN_MISSPELT and _is_one_slip(name, own_name)
        if (
            (name == own_name and (ending == own_ending or not is_same_name))
            or (is_misspelt and ending == own_ending)
            or (name == own_name and len(ending) < len(own_ending) and _is_one_slip(ending, own_ending))
            or name == f"{own_name}-{own_ending.replace('.', '-')}"
            or (f".{own_registered}." in f".{host}" and not is_same_name)
        ):
            return True
    return False


def _as_shown(domain: str) -> str:
    with suppress(UnicodeError):
        return ".".join(it[4:].encode().decode("punycode") if it[:4] == "xn--" else it for it in domain.split("."))
    return domain


def _is_one_slip(one: Sequence[str], other: Sequence[str]) -> bool:
    """A letter more, less or changed, or two swapped."""
    at = next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))
    one, other = one[at:], other[at:]
    is_swapped = one[:2] == other[:2][::-1] and one[2:] == other[2:]
    return one[1:] == other[1:] or one[1:] == other or one == other[1:] or is_swapped
