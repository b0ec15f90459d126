"""What the pages and the API both do. The rules on what a user may see and teach are all here."""

import asyncio
from enum import Enum, StrEnum
from functools import partial
from http import HTTPStatus

from nbfilterd.common import log
from nbfilterd.common.domain import Label, Origin, Outcome, Role
from nbfilterd.doors.web.context import RequestContext, RequestError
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
    FAILED = "It has not been moved yet. The filter keeps trying."


_MOVED_TO = {Role.SPAM: Moved.TO_SPAM, Role.UNSURE: Moved.TO_UNSURE, Role.ORDINARY: Moved.TO_HAM}


def as_mail(name: str, data: bytes) -> bytes:
    try:
        return Item(name, data).read()
    except Unreadable as fault:
        raise RequestError(HTTPStatus.BAD_REQUEST, f"What you sent is {fault}.") from None


async def named_item(context: RequestContext) -> ReviewItem:
    try:
        identity = bytes.fromhex(context.text("message"))
    except ValueError:
        identity = b""
    item = await context.run(review.find, context.engine, context.user_named("owner"), identity, context.kept_since)
    if item is None:
        raise RequestError(HTTPStatus.NOT_FOUND, "This message is no longer kept.")
    return item


def explain_for(context: RequestContext, message: bytes | Excerpt | ReviewItem, scorer: str | None) -> Explanation:
    """Blocks. A user could read the shared model's words off the scores of texts that they vary, so only mail that
    was delivered to them is scored with it, and only by the scorer that stamped it.
    """
    engine, user, is_delivered = context.engine, context.user, False
    if isinstance(message, ReviewItem):
        user, is_delivered = message.user, message.record is not None
        message = message.excerpt
    if context.login.is_admin:
        return explain(engine, message, user, scorer)
    if is_delivered and scorer in (None, engine.config.scoring.scorer):
        return explain_privately(engine, message, user)
    return explain(engine, message, user, scorer, own_only=True)


async def learn(context: RequestContext, raw: bytes, label: Label) -> Outcome:
    _check_not_opted_out(context, context.user)
    return await context.run(context.engine.learn, raw, label, context.user)


async def mark(context: RequestContext, item: ReviewItem, choice: Mark) -> tuple[ReviewItem, Moved]:
    """Teach or undo, then move the message. If the move fails, the lesson stands. Returns the item as it now is."""
    door, engine = context.door, context.engine
    if choice is Mark.UNDO:
        undone = await door.run_job(partial(review.take_back, item))
        item = item._replace(lesson=undone.restored if undone else None)
        if undone:
            log.info("lesson", user=item.user, message=item.identity.hex(), outcome="undone")
        if not (undone and undone.lesson.origin is Origin.CORRECTION):
            return item, Moved.NOT_TRIED
    else:
        _check_not_opted_out(context, item.user)
        await door.run(review.teach, engine, item, Label(choice))
        item = await named_item(context)
    lesson = undone.lesson if choice is Mark.UNDO and undone else item.lesson
    if lesson is None or not await door.run(door.service.refiler.can_reach, item.user):
        return item, Moved.OUT_OF_REACH
    await door.run(review.ask_move, engine, item, lesson, choice is Mark.UNDO)
    door.service.refiler.wake()
    for _ in range(60):
        await asyncio.sleep(0.05)
        request, roles = await door.run(review.move_state, engine, item)
        if request is None:
            return item, _MOVED_TO.get(roles[0], Moved.NOT_FOUND) if roles else Moved.NOT_FOUND
        if request.cause:
            break
    return item, Moved.FAILED


def _check_not_opted_out(context: RequestContext, user: str) -> None:
    if context.engine.config.users.is_opted_out(user):
        raise RequestError(HTTPStatus.FORBIDDEN, "This user has opted out, so nothing is learned from their mail.")
