"""The one rule, for the pages and the API, on how much of an explanation a visitor gets."""

from nbfilterd.doors.web.context import RequestContext
from nbfilterd.engine.review import items
from nbfilterd.engine.review.items import ReviewItem
from nbfilterd.engine.review.why import Access, Question, Why, ask
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.mail.wrappers import lesson_identity


def explain(
    context: RequestContext, message: bytes | Excerpt | ReviewItem, scorer: str | None, with_others: bool
) -> tuple[Why, ReviewItem | None]:
    """Blocks. A copy of mail that the user was sent is explained as it was kept: its identity covers only its start."""
    engine, item = context.engine, message if isinstance(message, ReviewItem) else None
    if isinstance(message, bytes):
        found = items.find(engine, [(context.user, lesson_identity(message))])
        item = next((each for each in found if each.record), None)
    if context.login.is_admin:
        access = Access.ALL
    elif item and item.record and scorer in (None, engine.config.scoring.scorer):
        access = Access.DELIVERED
    else:
        access = Access.OPEN_CLUES
    content = message.excerpt if isinstance(message, ReviewItem) else item.excerpt if item else message
    user, known_as = item.key if item else (context.user, b"")
    return ask(engine, context.door.disclosure, Question(content, user, access, known_as, scorer, with_others)), item
