"""Moves that a mail server reports as they happen, through the IMAPSieve recipe: which of them are corrections."""

from nbfilterd.common.domain import Label, Verdict
from nbfilterd.engine.core import Engine
from nbfilterd.engine.placements.tracker import is_being_filed
from nbfilterd.mail.stamp import stamped_verdict
from nbfilterd.mail.wrappers import lesson_identity
from nbfilterd.store import lessons


def is_correction(engine: Engine, user: str, raw: bytes, label: Label, is_certain: bool) -> bool:
    """Unless `is_certain`, the server did not see where the message came from, as when a client moves it by APPEND.

    It is then taken to come from where its lesson, or else its stamp, would have it.
    """
    if label is Label.SPAM and is_being_filed(engine, user, raw):  # the server also reports our own IMAP door's moves
        return False
    if is_certain:
        return True
    with engine.store.reading() as connection:
        lesson = lessons.find(connection, user, [key := lesson_identity(raw)]).get(key)
    before = Verdict(lesson.label) if lesson else stamped_verdict(raw) or Verdict.HAM
    return before is not Verdict(label)
