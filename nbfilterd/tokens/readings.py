"""The ways to read a message. It is learned by the first, and judged by whichever looks most like spam.

So what a reader may never see can count toward spam and never toward ham, whatever the scorer.
"""

import re
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from nbfilterd.mail.excerpt import Excerpt, Link
from nbfilterd.mail.limits import MAX_TEXT, PREVIEW_TEXT
from nbfilterd.tokens.lists import as_posted

COVER_NOTE = 100
"""Characters. Where no more are in plain sight, the doubtful text is the message."""

LONG_TEXT, GLIMPSE, GLIMPSED_LINKS = 2000, 250, 10
"""Of a long text, so many characters are also read alone, with so many links: the rest may be padding."""

_REPORT = re.compile(r"Content preview: (.{1,1000}?) (?:\[\.\.\.\] )?Content analysis details:")
_WRAPPER_PARTS = ["multipart/mixed", "text/plain", "message/rfc822"]


class Extent(StrEnum):
    PLAIN = "plain"  # what is in plain sight
    WHOLE = "whole"  # with doubtful text and attached files
    OPENING = "opening"
    ENDING = "ending"
    HIDDEN = "hidden"

    @property
    def is_glimpse(self) -> bool:
        """Too little, or too unlike what was learned, to count unless it is spam by itself."""
        return self not in (Extent.PLAIN, Extent.WHOLE)


class Reading(Struct, frozen=True):
    extent: Extent
    excerpt: Excerpt  # for all but the text and the links
    text: str
    links: tuple[Link, ...]


def first_reading(excerpt: Excerpt) -> Reading:
    return _plain_and_whole(as_posted(_original(excerpt) or excerpt))[0]


def readings(excerpt: Excerpt) -> list[Reading]:
    """Anybody can wrap a message, so a wrapper is judged too."""
    original = _original(excerpt)
    return _readings(original) + _readings(excerpt) if original else _readings(excerpt)


def _plain_and_whole(excerpt: Excerpt) -> list[Reading]:
    plain = Reading(Extent.PLAIN, excerpt, excerpt.text, excerpt.links)
    if not excerpt.whole_text:
        return [plain]
    whole = Reading(Extent.WHOLE, excerpt, excerpt.whole_text, excerpt.links + excerpt.doubtful_links)
    if len(plain.text) <= COVER_NOTE:
        return [whole, plain]
    is_slight = len(whole.text) < min(len(plain.text) + min(COVER_NOTE, len(plain.text) // 2), MAX_TEXT - 1)
    return [plain] if is_slight else [plain, whole]


def _readings(as_received: Excerpt) -> list[Reading]:
    excerpt = as_posted(as_received)
    found = _plain_and_whole(excerpt)
    openings = {it.text[:GLIMPSE]: it.links for it in found[::-1] if len(it.text) > LONG_TEXT}
    if len(found) > 1 and len(excerpt.whole_text) > LONG_TEXT:
        links = _first_links(excerpt.links) + excerpt.doubtful_links[-GLIMPSED_LINKS:]
        found.append(Reading(Extent.ENDING, excerpt, excerpt.whole_text[-GLIMPSE:], links))
    found += [Reading(Extent.OPENING, excerpt, text, _first_links(links)) for text, links in openings.items()]
    if len(excerpt.hidden) > min(PREVIEW_TEXT, len(excerpt.text)):
        text = f"{excerpt.text[:GLIMPSE]} {excerpt.hidden}"
        found.append(Reading(Extent.HIDDEN, excerpt, text, excerpt.links + excerpt.doubtful_links))
    if len(excerpt.text) < len(as_received.text) / 2:  # anybody can write a list's footer, with the pitch in it
        found.append(Reading(Extent.ENDING, excerpt, as_received.text, as_received.links))
    return found


def _first_links(links: tuple[Link, ...]) -> tuple[Link, ...]:
    anchors, images = ([link for link in links if link.is_image is kind] for kind in (False, True))
    return (*anchors[:GLIMPSED_LINKS], *images[:GLIMPSED_LINKS])


def _original(excerpt: Excerpt) -> Excerpt | None:
    """Excerpts that were stored without one hold the report, and after it the message's text if it was inline."""
    if excerpt.original or len(excerpt.parts) <= len(_WRAPPER_PARTS):
        return excerpt.original
    is_wrapper = [part.type for part in excerpt.parts[:3]] == _WRAPPER_PARTS and not excerpt.whole_text
    if not (report := _REPORT.search(excerpt.text, 0, 2000) if is_wrapper else None):
        return None
    start = excerpt.text.find(report[1][:30], report.end())
    headers = tuple(field for field in excerpt.headers if field[0] not in ("received", "content-type"))
    return replace(
        excerpt, headers=headers, text=report[1] if start < 0 else excerpt.text[start:], parts=excerpt.parts[3:]
    )
