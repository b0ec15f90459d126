"""The pages that list things: each gathers what its template shows."""

from functools import partial
from http import HTTPStatus

from aiohttp import web

from nbfilterd.common.domain import Verdict
from nbfilterd.common.searching import folded
from nbfilterd.doors.web.context import RequestContext, RequestError, visitors_fault
from nbfilterd.doors.web.marking import Notice, notice_in_address
from nbfilterd.doors.web.render import page, url_for
from nbfilterd.engine.reports import users as user_reports
from nbfilterd.engine.reports.clue_groups import ClueGroup
from nbfilterd.engine.reports.overview import overview
from nbfilterd.engine.reports.readiness import readiness
from nbfilterd.engine.reports.status import RECENT_DAYS
from nbfilterd.engine.reports.top_tokens import top_tokens
from nbfilterd.engine.reports.waves import current_waves, undo_wave
from nbfilterd.engine.review import listing
from nbfilterd.engine.review.grouping import grouped
from nbfilterd.engine.review.listing import Page, Scope, Selection

TOP_TOKENS = 25
MAX_USERS = 200


async def home(context: RequestContext) -> web.Response:
    return await page(context, "overview", **await context.run(overview, context.engine, context.user))


async def review(context: RequestContext) -> web.Response:
    """It opens on what is waiting, if anything is."""
    engine, user, search = context.engine, context.user, context.text("q")
    await context.run(context.door.service.refiler.look_again, user)
    counts = await context.run(listing.counts, engine, user, search)
    tab = context.choice(
        "verdict", ("unsure", "spam", "ham", "all"), "unsure" if counts.waiting and not search else "all"
    )
    verdict = Verdict(tab) if tab in ("spam", "ham") else None
    found = await context.run(listing.judged, engine, Scope(user, search, verdict, tab == "unsure", context.before()))
    return await page(
        context,
        "review",
        groups=await context.run(grouped, found.items) if tab == "unsure" else [[item] for item in found.items],
        census=counts.verdicts,
        waiting=counts.waiting,
        failing_moves=counts.failing_moves,
        ready=await context.run(readiness, engine, user),
        notice=await notice_in_address(context),
        **_paging(context, "review", found, {"q": search, "verdict": tab}),
        tab=tab,
        search=search,
    )


async def lessons(context: RequestContext) -> web.Response:
    search, tab = context.text("q"), context.choice("show", ("all", "marked", "undone"), "all")
    selection = Selection(context.user, tab == "marked", tab == "undone")
    work = partial(listing.learned, selection=selection, search=search, before=context.before())
    found = await (context.door.run_job(work) if search and not context.user else context.run(work, context.engine))
    paging, notice = _paging(context, "lessons", found, {"q": search, "show": tab}), await notice_in_address(context)
    return await page(context, "lessons", items=found.items, tab=tab, search=search, notice=notice, **paging)


async def users(context: RequestContext) -> web.Response:
    _check_is_admin(context)
    everybody, search = await context.run(user_reports.users, context.engine), context.text("q")
    found = [each for each in everybody if folded(search) in folded(each.name)]
    shown = {"users": found[:MAX_USERS], "has_more": len(found) > MAX_USERS, "total": len(everybody)}
    waves = await context.run(current_waves, context.engine)
    notice = Notice("The wave is undone. Its unread copies go back.") if context.text("undone") else None
    return await page(context, "users", search=search, days=RECENT_DAYS, waves=waves, notice=notice, **shown)


async def call_off_wave(context: RequestContext) -> web.Response:
    _check_is_admin(context)
    with visitors_fault():
        await context.write(undo_wave, context.engine, context.clean((await context.request.post()).get("wave")))
    return web.Response(status=HTTPStatus.SEE_OTHER, headers={"Location": "users?undone=1"})


async def tokens(context: RequestContext) -> web.Response:
    found = await context.door.run_job(partial(top_tokens, user=context.user, most=TOP_TOKENS))
    return await page(context, "tokens", tokens=found[ClueGroup.WORDING])


def _check_is_admin(context: RequestContext) -> None:
    if not context.login.is_admin:
        raise RequestError(HTTPStatus.FORBIDDEN, "Your sign-in reaches only your own mail.")


def _paging(context: RequestContext, path: str, found: Page, query: dict[str, str]) -> dict[str, str]:
    return {
        "newest": url_for(context, path, **query),
        "here": url_for(context, path, **query, before=context.before()),
        "older": url_for(context, path, **query, before=found.older) if found.older else "",
    }
