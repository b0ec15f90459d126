"""Tokens as a person thinks of them: which group each belongs to, what it says, and whether it is worth showing."""

import re
from enum import StrEnum


class ClueGroup(StrEnum):
    SENDER = "sender"
    LINKS = "links"
    WORDING = "wording"
    LAYOUT = "layout"
    DISGUISES = "disguises"


_LABELLED = re.compile(r"([a-z][\w-]*):(.*)", re.DOTALL)
_GROUPS = {
    **dict.fromkeys(("", "subject", "text"), ClueGroup.WORDING),
    **dict.fromkeys(("link", "image", "url"), ClueGroup.LINKS),
    **dict.fromkeys(("part", "attachment", "html", "mime-version"), ClueGroup.LAYOUT),
    "flaw": ClueGroup.DISGUISES,
}
_DISGUISES = ("link:shows another domain", "link:to an IP address", "from:name shows another domain")
_FACTS = ("link", "image", "part", "attachment", "flaw", "auth", "list", "upstream")
_NAMING_HEADERS = ("from", "reply-to", "sender", "organization", "x-mailer", "user-agent")
_WORDING = {
    r"from:@(.*)": r"sent from \1",
    r"from:name shows another domain": "the sender's name shows another domain",
    r"([\w-]+):@(.*)": r"\1 at \2",
    r"([\w-]+):in the sender's domain": r"\1 in the sender's domain",
    r"([\w-]+):in another than the sender's domain": r"\1 outside the sender's domain",
    r"link:(shows .*|to .*)": r"a link \1",
    r"image:to (.*)": r"a picture from \1",
    r"link:(.*)": r"a link to \1",
    r"image:(.*)": r"a picture from \1",
    r"url:(.*)": r"“\1” in a link",
    r"list:(.*)": r"sent through the list \1",
    r"attachment:#.*": "an attachment that was seen before",
    r"attachment:(\..*)": r"a \1 attachment",
    r"attachment:(.*)": r"an attachment named \1",
    r"part:(.*)": r"a part in \1",
    r"(?:flaw|auth|upstream):(.*)": r"\1",
    r"([a-z][\w-]*):": r"has a \1 header",
    r"([a-z][\w-]*):(.*)": r"“\2” in the \1",
    r"(.*)": r"“\1”",
}

_WORD = re.compile(r"[^\W\d_]{3}|[^\W\x00-\xff]|[^\x00-\u25ff]")  # Latin letters come in threes; emoji stand alone
_PIECE_OF_CODE = re.compile(
    r"\d[a-z]+\d|[a-z]\d+[a-z]|^(?:3d|2e|20)[a-z]|^[0-9a-f]*\d[0-9a-f]*$|^([a-f])\1{5}$|_|\d+p[xt]$"
)
# What addresses and markup are made of, where they stand in plain text.
_MARKUP = (
    "http https www com net org html htm php asp cgi gif jpg png mailto href src img alt font div span tbody"
    " nbsp quot amp lt gt bgcolor colspan rowspan valign align cellpadding cellspacing arial verdana helvetica "
    "tahoma serif sans charset iso utf mime"
)
_MARKUP_WORDS = frozenset(_MARKUP.split())
_EVERYDAY = 0.2
"""A word that this share of both kinds of mail hold tells a person nothing, whatever its weight."""


def group_of(token: str) -> ClueGroup:
    label, _ = _split(token)
    if token in _DISGUISES:
        return ClueGroup.DISGUISES
    return _GROUPS.get(label, ClueGroup.LAYOUT if label.startswith("content-") else ClueGroup.SENDER)


def in_plain_words(token: str) -> str:
    return next(found.expand(words) for form, words in _WORDING.items() if (found := re.fullmatch(form, token, re.S)))


def is_recognisable(token: str, spam_share: float = 0.0, ham_share: float = 0.0) -> bool:
    """The shares are of the lessons that hold it."""
    label, rest = _split(token)
    if min(spam_share, ham_share) >= _EVERYDAY:
        return False
    if label in _FACTS or (label not in ("", "subject") and (rest.startswith("@") or " " in rest)):
        return True
    words = rest.lower().split()
    if label not in ("", "subject", *_NAMING_HEADERS) or not any(map(_WORD.search, words)):
        return False
    return not any(_is_debris(word) for word in words)


def _is_debris(word: str) -> bool:
    is_mark = word.isascii() and not word.strip("'")[:1].isalnum()
    return is_mark or word in _MARKUP_WORDS or bool(_PIECE_OF_CODE.search(word) and not word.isdecimal())


def _split(token: str) -> tuple[str, str]:
    found = _LABELLED.fullmatch(token)
    return (found[1], found[2]) if found else ("", token)
