"""The Settings page: a user's sender rules, and where their unsure mail goes. Without a user, the site's rules."""

from http import HTTPStatus
from urllib.parse import urlencode

from aiohttp import web

from nbfilterd.common.domain import SHARED
from nbfilterd.doors.web.context import RequestContext, RequestError, one_of, visitors_fault
from nbfilterd.doors.web.marking import Notice
from nbfilterd.doors.web.render import page
from nbfilterd.engine.preferences import UnsurePlace, choose_unsure_place, unsure_place
from nbfilterd.engine.senders.rules import Action, add_rules, list_rules, remove_rules

MAX_LISTED = 200


async def show(
    context: RequestContext, notice: Notice | None = None, typed: str = "", mistake: str = ""
) -> web.Response:
    engine, user, search = context.engine, context.user, context.text("q")
    rules = await context.run(list_rules, engine, user, search, MAX_LISTED + 1)
    response = await page(
        context,
        "settings",
        unsure=await context.run(unsure_place, engine, user),
        rules=rules[:MAX_LISTED],
        has_more=len(rules) > MAX_LISTED,
        search=search,
        typed=typed,
        mistake=mistake,
        notice=notice or (Notice("Saved.") if context.text("saved") else None),
    )
    response.set_status(HTTPStatus.BAD_REQUEST if mistake else HTTPStatus.OK)
    return response


async def choose(context: RequestContext) -> web.Response:
    place = one_of(UnsurePlace, "unsure", (await context.request.post()).get("unsure"))
    if context.user == SHARED:
        raise RequestError(HTTPStatus.BAD_REQUEST, "Name a user. For everybody, set unsure under [folders].")
    await context.write(choose_unsure_place, context.engine, context.user, place)
    return _saved(context)


async def change_rule(context: RequestContext) -> web.Response:
    form = await context.request.post()
    typed, action = context.clean(form.get("sender")), form.get("action")
    if not typed:
        return await show(context, mistake="Type an address, or @ and a domain.")
    try:
        with visitors_fault():
            if action == "remove":
                await context.write(remove_rules, context.engine, context.user, [typed])
                return _saved(context)
            added = await context.write(
                add_rules, context.engine, context.user, one_of(Action, "action", action), [typed]
            )
    except RequestError as error:
        return await show(context, typed=typed, mistake=str(error))
    return (
        await show(context, Notice(f"Saved. Note: {added.warnings[0]}.", True)) if added.warnings else _saved(context)
    )


def _saved(context: RequestContext) -> web.Response:
    query = {"user": context.user} if context.login.is_admin and context.user else {}
    return web.Response(
        status=HTTPStatus.SEE_OTHER, headers={"Location": f"settings?{urlencode({**query, 'saved': 1})}"}
    )
