"""Text as searches compare it: without letter case or accents, which SQL cannot leave out in every database."""

import re
import unicodedata

MAX_SEARCH_WORDS = 20

_MARKS = re.compile("[\u0300-\u036f]")
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "\u0131": "i", "æ": "ae", "œ": "oe", "\u2019": "'"}
)
_AROUND_NAMES = re.compile('mailto:|[\\s<>()\\[\\],;"\u201c\u201d\u201e«»]+')
_ADDRESS = re.compile(r"[^\s<>()\[\],;:\"]+@[^\s<>()\[\],;:\"@]+")
_BRACKETED = re.compile(r"<([^<>]*)>")


def folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    return _MARKS.sub("", unicodedata.normalize("NFKD", text)).casefold().translate(_PLAIN_LETTERS)


def search_words(typed: str) -> list[str]:
    """What must all be found, in any order. Mail programs wrap names and addresses in signs that mean nothing here."""
    words = [word.strip("'") for word in _AROUND_NAMES.split(folded(typed).removeprefix("from:"))]
    return [word for word in words if word][:MAX_SEARCH_WORDS] or folded(typed).split()[:MAX_SEARCH_WORDS]


def address_in(field: str) -> str:
    """The address in a From field or in what somebody pasted, in lower case. Empty if there is none."""
    found = _ADDRESS.search((_BRACKETED.findall(field) or [field])[-1]) if "@" in field else None
    return found[0].lower() if found else ""
