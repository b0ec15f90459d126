"""A post to a mailing list, as its author wrote it.

A list adds a dozen headers, a tag and a footer to every post, spam or not. They always come together, so all that is
left of them is one token, the list's name.
"""

import re

from msgspec.structs import replace

from nbfilterd.mail.excerpt import Excerpt

LIST_NAME = "the list"
"""The first header of a post that `as_posted` gives. No real one has a space in its name."""

_SIGNS = frozenset({"list-post", "mailing-list", "x-mailing-list", "x-beenthere"})
_AUTHORS = frozenset(
    {"from", "subject", "message-id", "in-reply-to", "references", "organization", "x-mailer", "user-agent"}
    | {"x-mimeole", "x-priority", "x-msmail-priority", "importance", "content-type", "mime-version"}
)
_NAME = re.compile(r"[\w.+-]{1,100}+(?:@[\w.-]{1,100})?(?=>)|[\w.+-]{1,100}+@[\w.-]{1,100}")
_TAG = re.compile(r"^((?:\w{2,3}: ?){0,3})\[[^\]]{1,40}\] ?")
_FOOTER = re.compile(r" (?:[-_=~*]{5}|-- |You received this message because|To unsubscribe)")
_FOOTER_WORDS = re.compile(r"subscri|\blist|\bgroup", re.IGNORECASE)
_LONGEST_FOOTER = 700


def as_posted(excerpt: Excerpt) -> Excerpt:
    """Other mail stays as it is."""
    fields = dict(excerpt.headers)
    if _SIGNS.isdisjoint(fields) and not ("list-id" in fields and fields.get("precedence", "").lower() == "list"):
        return excerpt
    named = next(filter(None, (_NAME.search(fields.get(name, "")) for name in ("list-id", *sorted(_SIGNS)))), None)
    headers = [(LIST_NAME, named[0].lower() if named else "")]
    headers += [
        (name, _TAG.sub(r"\1", it) if name == "subject" else it) for name, it in excerpt.headers if name in _AUTHORS
    ]
    if "received" in fields:
        headers.append(("received", fields["received"]))  # the last, and so the earliest
    text, footer = _parted(excerpt.text)
    return replace(
        excerpt,
        headers=tuple(headers),
        domains=tuple([domain for domain in excerpt.domains if domain[0] in _AUTHORS]),
        text=text,
        whole_text=_parted(excerpt.whole_text)[0],
        links=tuple([link for link in excerpt.links if link.url not in footer]),
    )


def _parted(text: str) -> tuple[str, str]:
    """The author's text, and the footer."""
    rule = _FOOTER.search(text, max(len(text) - _LONGEST_FOOTER, 0))
    is_footer = rule and _FOOTER_WORDS.search(text, rule.start())
    return (text[: rule.start()], text[rule.start() :]) if rule and is_footer else (text, "")
