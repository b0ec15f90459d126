"""What the pages and the API both do. The rules on what a user may see and teach are all here."""

from enum import Enum, StrEnum
from functools import partial
from http import HTTPStatus

from nbfilterd.common import log
from nbfilterd.common.domain import Label, NbfilterdError, Origin, Outcome, Role
from nbfilterd.doors.web.context import Refusal, RequestContext
from nbfilterd.engine.reports import review
from nbfilterd.engine.reports.explain import Explanation, explain, explain_privately
from nbfilterd.engine.reports.review import ReviewItem
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.sources.item import Item, Unreadable


class Mark(StrEnum):
    SPAM = "spam"
    HAM = "ham"
    UNDO = "undo"


class Moved(Enum):
    """What became of a message in its mailbox."""

    NOT_TRIED = ""
    TO_SPAM = "It is in the spam folder."
    TO_UNSURE = "It is in the unsure folder."
    TO_HAM = "It is with your good mail."
    NOT_FOUND = "It was not moved: it is no longer in the inbox, or the spam or unsure folder."
    OUT_OF_REACH = "Move it in your mail program: the filter cannot."
    FAILED = "It could not be moved; the log says why."


_MOVED_TO = {Role.SPAM: Moved.TO_SPAM, Role.UNSURE: Moved.TO_UNSURE, Role.ORDINARY: Moved.TO_HAM}


def as_mail(name: str, data: bytes) -> bytes:
    try:
        return Item(name, data).read()
    except Unreadable as fault:
        raise Refusal(HTTPStatus.BAD_REQUEST, f"What you sent is {fault}.") from None


async def named_entry(visit: RequestContext) -> ReviewItem:
    try:
        identity = bytes.fromhex(visit.text("message"))
    except ValueError:
        identity = b""
    entry = await visit.desk.run(review.find, visit.engine, visit.user_named("owner"), identity, visit.kept_since)
    if entry is None:
        raise Refusal(HTTPStatus.NOT_FOUND, "This message is no longer kept.")
    return entry


def explain_for(visit: RequestContext, message: bytes | Excerpt | ReviewItem, scorer: str | None) -> Explanation:
    """Blocks. A user could read the shared model's words off the scores of texts that they vary, so only mail that
    was delivered to them is scored with it, and only by the scorer that stamped it.
    """
    engine, user, is_delivered = visit.engine, visit.user, False
    if isinstance(message, ReviewItem):
        user, is_delivered = message.user, message.record is not None
        message = message.excerpt
    if visit.holder.is_admin:
        return explain(engine, message, user, scorer)
    if is_delivered and scorer in (None, engine.config.scoring.scorer):
        return explain_privately(engine, message, user)
    return explain(engine, message, user, scorer, own_only=True)


async def learn(visit: RequestContext, raw: bytes, label: Label) -> Outcome:
    _check_not_opted_out(visit, visit.user)
    return await visit.desk.run(visit.engine.learn, raw, label, visit.user)


async def mark(visit: RequestContext, entry: ReviewItem, choice: Mark) -> tuple[ReviewItem, Moved]:
    """Teach or undo, then move the message. If the move fails, the lesson stands. Returns the entry as it now is."""
    desk, engine = visit.desk, visit.engine
    if choice is Mark.UNDO:
        undone = await desk.run_job(partial(review.take_back, entry))
        entry = entry._replace(lesson=undone.restored if undone else None)
        if undone:
            log.info("lesson", user=entry.user, message=entry.identity.hex(), outcome="undone")
        if not (undone and entry.record and undone.lesson.origin is Origin.CORRECTION):
            return entry, Moved.NOT_TRIED
    else:
        _check_not_opted_out(visit, entry.user)
        await desk.run(review.teach, engine, entry, Label(choice))
        entry = await named_entry(visit)
    role = review.place_of(entry)
    try:
        was_found = await desk.run(desk.service.refile, entry.user, entry.identity, role)
    except NbfilterdError as fault:
        log.error("refiling-failed", user=entry.user, message=entry.identity.hex(), cause=fault)
        return entry, Moved.FAILED
    return entry, {True: _MOVED_TO[role], False: Moved.NOT_FOUND, None: Moved.OUT_OF_REACH}[was_found]


def _check_not_opted_out(visit: RequestContext, user: str) -> None:
    if visit.engine.config.users.is_opted_out(user):
        raise Refusal(HTTPStatus.FORBIDDEN, "This user has opted out, so nothing is learned from their mail.")
