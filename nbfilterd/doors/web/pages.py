"""The pages for people: each gathers what its template shows."""

import re
from functools import partial
from http import HTTPStatus

from aiohttp import web

from nbfilterd.common.domain import SCORER_NAMES, Verdict
from nbfilterd.doors.web import actions
from nbfilterd.doors.web.actions import Mark, Moved
from nbfilterd.doors.web.context import RequestContext, RequestError, one_of
from nbfilterd.doors.web.render import page
from nbfilterd.engine.reports import review
from nbfilterd.engine.reports.explain import Explanation
from nbfilterd.engine.reports.overview import overview
from nbfilterd.engine.reports.review import PAGE_SIZE, ReviewItem, Scope
from nbfilterd.engine.reports.top_tokens import top_tokens
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.mail.raw import header_values
from nbfilterd.mail.reader import read_excerpt

TOP_TOKENS = 25

_is_own_page = re.compile(r"(review|lessons|why)\?[!-~]*").fullmatch


async def home(context: RequestContext) -> web.Response:
    scope = Scope(context.user, context.kept_since)
    return await page(context, "overview", **await context.run(overview, context.engine, scope))


async def verdicts(context: RequestContext) -> web.Response:
    verdict = one_of(Verdict, "verdict", context.text("verdict")) if context.text("verdict") else None
    scope = Scope(context.user, context.kept_since, context.text("q"), verdict)
    census, items = await context.run(review.judged, context.engine, scope, _skipped(context))
    total = census.verdicts[verdict] if verdict else census.verdicts.total()
    return await page(context, "review", scope=scope, census=census, items=items, total=total, notice=_notice(context))


async def lessons(context: RequestContext) -> web.Response:
    total, items = await context.run(review.learned, context.engine, context.user, _skipped(context))
    return await page(context, "lessons", items=items, total=total, notice=_notice(context))


async def mark(context: RequestContext) -> web.Response:
    """The page's script gets the row anew. A plain form is sent back to where it was."""
    form = await context.request.post()
    choice = one_of(Mark, "mark", form.get("mark"))
    item, moved = await actions.mark(context, await actions.named_item(context), choice)
    back = back if _is_own_page(back := str(form.get("back"))) else "review?"
    if "X-Row" in context.request.headers:
        return await page(context, "row", item=item, back=back, notice=_words(choice, moved))
    if not (item.record or item.lesson) and back.startswith("why"):
        back = "lessons?"
    location = f"{back}&marked={choice}&moved={moved.name}"
    return web.Response(status=HTTPStatus.SEE_OTHER, headers={"Location": location})


async def why_listed(context: RequestContext) -> web.Response:
    if not context.text("message"):
        return await page(context, "why", explanations=[], item=None, pasted="")
    item = await actions.named_item(context)
    return await _why(context, item, item.excerpt, item=item, notice=_notice(context))


async def why_given(context: RequestContext) -> web.Response:
    form = await context.request.post()
    upload, pasted = form.get("file"), form.get("text")
    pasted = pasted.strip() if isinstance(pasted, str) else ""
    if isinstance(upload, web.FileField):
        raw, pasted = actions.as_mail(upload.filename, await context.run(upload.file.read)), ""
    elif not pasted:
        raise RequestError(HTTPStatus.BAD_REQUEST, "Paste some text, or choose a file.")
    elif not header_values(raw := pasted.encode(errors="replace"), "From", "Subject", "Content-Type"):
        excerpt = await context.run(Excerpt.of_text, pasted)
        return await _why(context, excerpt, excerpt, item=None, pasted=pasted)
    return await _why(context, raw, await context.run(read_excerpt, raw), item=None, pasted=pasted)


async def tokens(context: RequestContext) -> web.Response:
    found = await context.door.run_job(partial(top_tokens, user=context.user, most=TOP_TOKENS))
    return await page(context, "tokens", tokens=found)


async def _why(
    context: RequestContext, message: bytes | Excerpt | ReviewItem, excerpt: Excerpt, **shown: object
) -> web.Response:
    """Every scorer's answer is in the page, the site's own first, so switching needs no second upload."""

    def by_every_scorer() -> list[Explanation]:
        first = actions.explain_for(context, message, None)
        if not (first.spam_lessons or first.ham_lessons):
            return [first]  # there is nothing to compare
        parsed = excerpt if isinstance(message, bytes) else message
        return [first, *(actions.explain_for(context, parsed, name) for name in SCORER_NAMES if name != first.scorer)]

    return await page(context, "why", explanations=await context.run(by_every_scorer), excerpt=excerpt, **shown)


def _skipped(context: RequestContext) -> int:
    return (context.page_number() - 1) * PAGE_SIZE


def _notice(context: RequestContext) -> str:
    """The address holds only names of our own sentences, so no link can put words on the page."""
    try:
        return _words(Mark(context.text("marked")), Moved[context.text("moved")])
    except (ValueError, KeyError):
        return ""


def _words(choice: Mark, moved: Moved) -> str:
    return f"{'Undone.' if choice is Mark.UNDO else f'Learned as {choice}.'} {moved.value}".strip()
