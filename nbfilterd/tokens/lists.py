"""A post to a mailing list, as its author wrote it.

A list adds a dozen headers, a tag and a footer to every post, spam or not. They always come together, so all that is
left of them is one token, the list's name.
"""

import re
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.mail.headers import LIST_HEADERS

LIST_NAME = "the list"
"""The first header of a post that `as_posted` gives. No real one has a space in its name."""

_AUTHORS = frozenset({"from", "subject", "message-id", "in-reply-to", "references"})
_NAMING = ("list-id", *LIST_HEADERS)
_LISTS = ("list-", "sender", "errors-to", "precedence")  # it may set these without naming itself
_NAME = re.compile(r"[\w.+-]{1,100}+(?:@[\w.-]{1,100})?(?=>)|[\w.+-]{1,100}+@[\w.-]{1,100}")
_DOMAIN = re.compile(r"[\w-]+\.(?:\w{2,3}\.\w\w|\w+)$")  # no suffix list: installations differ in theirs
_without_recipient = partial(re.compile(r" for <?[^\s@]++@\S++").sub, "")
_TAG = re.compile(r"((?:\w{2,3}: ?){0,3})\[[^\]]{1,40}\] ?")
# Five signs, "-- " or Google's words, after a space. A class first lets the search skip ahead.
_RULE = re.compile(r"[-_=~*Y](?<!\S.)(?:(?<!Y)[-_=~*]{4}|(?<=-)- |(?<=Y)(?<!-- Y)ou received this message because)")
_FOOTER_WORDS = re.compile(r"subscri|\blist|\bgroup", re.IGNORECASE)
_PACKED_WITH_A_FOOTER = "multipart/mixed", "text/plain", ""
_LONGEST_FOOTER = 700


def as_posted(excerpt: Excerpt) -> Excerpt:
    """Other mail stays as it is."""
    fields = dict(excerpt.headers)
    is_named_list = "list-id" in fields and fields.get("precedence", "").lower() == "list"
    if not is_named_list and fields.keys().isdisjoint(LIST_HEADERS):
        return excerpt
    named = next(filter(None, map(_NAME.search, filter(None, map(fields.get, _NAMING)))), None)
    name = named[0].lower() if named else ""
    domain = found[0] if (found := _DOMAIN.search(name)) else "\n"
    headers, parts = [(LIST_NAME, name), *_authors_headers(excerpt.headers, domain)], excerpt.parts
    if len(parts) > 2 and (parts[0].type, parts[-1].type, parts[-1].filename) == _PACKED_WITH_A_FOOTER:
        headers, parts = [header for header in headers if header[0] != "content-type"], parts[1:-1]
    kept = dict(headers)
    text, footer = _parted(excerpt.text, domain)
    return replace(
        excerpt,
        headers=tuple(headers),
        domains=tuple([each for each in excerpt.domains if each[0] in kept]),
        text=text,
        whole_text=_parted(excerpt.whole_text, domain)[0],
        links=tuple([link for link in excerpt.links if link.url not in footer and domain not in link.domain]),
        parts=parts,
    )


def _authors_headers(headers: Sequence[tuple[str, str]], domain: str) -> list[tuple[str, str]]:
    """Without those that name the list's domain, and without the hops from where the list took the post."""
    kept, hops = [], []
    for name, value in headers:
        if name == "received":
            hops.append(value)
        elif name == "subject":
            kept.append((name, tag[1] + value[tag.end() :] if (tag := _TAG.match(value)) else value))
        elif name in _AUTHORS or not (name.startswith(_LISTS) or domain in value.lower()):
            kept.append((name, value))
    earlier = []
    for hop in map(_without_recipient, reversed(hops)):
        if domain in hop.lower():
            source = hop.partition(" by ")[0]
            if source and domain not in source.lower() and "localhost" not in source.lower():
                earlier.append(("received", source))
            break
        earlier.append(("received", hop))
    return kept + earlier[::-1]


def _parted(text: str, domain: str) -> tuple[str, str]:
    """The author's text, and the footer."""
    start = max(len(text) - _LONGEST_FOOTER, 0)
    for rule in reversed(list(_RULE.finditer(text, start))):
        footer = text[rule.start() :]
        if domain in footer or _FOOTER_WORDS.search(footer):
            return text[: rule.start()].rstrip(), footer
    return text, ""
