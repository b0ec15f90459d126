"""The ways to read a message. It is learned by the first, and judged by whichever looks most like spam.

So text that a reader may never see can count toward spam and never toward ham, whatever the scorer.
"""

from typing import NamedTuple

from nbfilterd.mail.excerpt import Excerpt, Link

COVER_NOTE = 100
"""Characters. Where no more are in plain sight, the doubtful text is the message."""


class Reading(NamedTuple):
    excerpt: Excerpt
    text: str
    links: tuple[Link, ...]


def readings(excerpt: Excerpt) -> list[Reading]:
    if excerpt.whole_text and len(excerpt.text) <= COVER_NOTE:
        return [Reading(excerpt, excerpt.whole_text, excerpt.links + excerpt.doubtful_links)]
    return [Reading(excerpt, excerpt.text, excerpt.links)]
