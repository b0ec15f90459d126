"""The pages for people: each gathers what its template shows."""

import re
from functools import partial
from http import HTTPStatus

from aiohttp import web

from nbfilterd.common.domain import SCORER_NAMES, Verdict
from nbfilterd.doors.web import actions
from nbfilterd.doors.web.actions import Mark, Moved
from nbfilterd.doors.web.context import Refusal, RequestContext, one_of
from nbfilterd.doors.web.render import page
from nbfilterd.engine.reports import review
from nbfilterd.engine.reports.explain import Explanation
from nbfilterd.engine.reports.review import PAGE_SIZE, ReviewItem
from nbfilterd.engine.reports.top_tokens import top_tokens
from nbfilterd.mail.excerpt import Excerpt
from nbfilterd.mail.raw import header_values
from nbfilterd.mail.reader import read_excerpt
from nbfilterd.store.reviews import Scope

TOP_TOKENS = 25

_is_own_page = re.compile(r"(review|lessons|why)\?[!-~]*").fullmatch


async def verdicts(visit: RequestContext) -> web.Response:
    verdict = one_of(Verdict, "verdict", visit.text("verdict")) if visit.text("verdict") else None
    scope = Scope(visit.user, visit.kept_since, visit.text("q"), verdict)
    census, entries = await visit.desk.run(review.judged, visit.engine, scope, _skipped(visit))
    total = census.verdicts[verdict] if verdict else census.verdicts.total()
    return await page(visit, "review", scope=scope, census=census, entries=entries, total=total, notice=_notice(visit))


async def lessons(visit: RequestContext) -> web.Response:
    total, entries = await visit.desk.run(review.learned, visit.engine, visit.user, _skipped(visit))
    return await page(visit, "lessons", entries=entries, total=total, notice=_notice(visit))


async def mark(visit: RequestContext) -> web.Response:
    """The page's script gets the row anew. A plain form is sent back to where it was."""
    form = await visit.request.post()
    choice = one_of(Mark, "mark", form.get("mark"))
    entry, moved = await actions.mark(visit, await actions.named_entry(visit), choice)
    back = back if _is_own_page(back := str(form.get("back"))) else "review?"
    if "X-Row" in visit.request.headers:
        return await page(visit, "row", entry=entry, back=back, notice=_words(choice, moved))
    if not (entry.record or entry.lesson) and back.startswith("why"):
        back = "lessons?"
    location = f"{back}&marked={choice}&moved={moved.name}"
    return web.Response(status=HTTPStatus.SEE_OTHER, headers={"Location": location})


async def why_listed(visit: RequestContext) -> web.Response:
    if not visit.text("message"):
        return await page(visit, "why", explanations=[], entry=None, pasted="")
    entry = await actions.named_entry(visit)
    return await _why(visit, entry, entry.excerpt, entry=entry, notice=_notice(visit))


async def why_given(visit: RequestContext) -> web.Response:
    form = await visit.request.post()
    upload, pasted = form.get("file"), form.get("text")
    pasted = pasted.strip() if isinstance(pasted, str) else ""
    if isinstance(upload, web.FileField):
        raw, pasted = actions.as_mail(upload.filename, await visit.desk.run(upload.file.read)), ""
    elif not pasted:
        raise Refusal(HTTPStatus.BAD_REQUEST, "Paste some text, or choose a file.")
    elif not header_values(raw := pasted.encode(errors="replace"), "From", "Subject", "Content-Type"):
        excerpt = await visit.desk.run(Excerpt.of_text, pasted)
        return await _why(visit, excerpt, excerpt, entry=None, pasted=pasted)
    return await _why(visit, raw, await visit.desk.run(read_excerpt, raw), entry=None, pasted=pasted)


async def tokens(visit: RequestContext) -> web.Response:
    found = await visit.desk.run_job(partial(top_tokens, user=visit.user, most=TOP_TOKENS))
    return await page(visit, "tokens", tokens=found)


async def _why(
    visit: RequestContext, message: bytes | Excerpt | ReviewItem, excerpt: Excerpt, **shown: object
) -> web.Response:
    """Every scorer's answer is in the page, the site's own first, so switching needs no second upload."""

    def by_every_scorer() -> list[Explanation]:
        first = actions.explain_for(visit, message, None)
        if not (first.spam_lessons or first.ham_lessons):
            return [first]  # there is nothing to compare
        parsed = excerpt if isinstance(message, bytes) else message
        return [first, *(actions.explain_for(visit, parsed, name) for name in SCORER_NAMES if name != first.scorer)]

    return await page(visit, "why", explanations=await visit.desk.run(by_every_scorer), excerpt=excerpt, **shown)


def _skipped(visit: RequestContext) -> int:
    return (visit.page_number() - 1) * PAGE_SIZE


def _notice(visit: RequestContext) -> str:
    """The address holds only names of our own sentences, so no link can put words on the page."""
    try:
        return _words(Mark(visit.text("marked")), Moved[visit.text("moved")])
    except (ValueError, KeyError):
        return ""


def _words(choice: Mark, moved: Moved) -> str:
    return f"{'Undone.' if choice is Mark.UNDO else f'Learned as {choice}.'} {moved.value}".strip()
