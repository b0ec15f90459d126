"""The JSON API, described in docs/web.md. Where a call is about a message, the request's body is the message itself."""

from http import HTTPStatus

import msgspec
from aiohttp import web

from nbfilterd.common.domain import SCORER_NAMES, SHARED, Label
from nbfilterd.doors.web.context import RequestContext, RequestError, as_mail, one_of, visitors_fault
from nbfilterd.doors.web.explaining import explain
from nbfilterd.engine.senders.rules import Action, add_rules, list_rules, remove_rules


async def classify(context: RequestContext) -> web.Response:
    scorer = context.choice("scorer", SCORER_NAMES, "") or None
    why, _ = await context.run(explain, context, await _message(context), scorer, False)
    return answer(why.now)


async def learn(context: RequestContext) -> web.Response:
    label, user = one_of(Label, "label", context.text("label")), _user_to_change(context)
    context.check_not_opted_out(user)
    outcome = await context.write(context.engine.learn, await _message(context), label, user)
    return answer({"outcome": outcome, "label": label, "user": user or None})


async def senders(context: RequestContext) -> web.Response:
    rules = await context.run(list_rules, context.engine, context.user)
    return answer({"user": context.user or None, "rules": [{"sender": it.sender, "action": it.action} for it in rules]})


async def add_senders(context: RequestContext) -> web.Response:
    action, user = one_of(Action, "action", context.text("action")), _user_to_change(context)
    with visitors_fault():
        added = await context.write(add_rules, context.engine, user, action, _senders(context))
    return answer({"user": user or None, "action": action, **added._asdict()})


async def remove_senders(context: RequestContext) -> web.Response:
    user = _user_to_change(context)
    with visitors_fault():
        removed = await context.write(remove_rules, context.engine, user, _senders(context))
    return answer({"user": user or None, "senders": removed})


def answer(value: object, status: HTTPStatus = HTTPStatus.OK) -> web.Response:
    return web.Response(status=status, body=msgspec.json.encode(value) + b"\n", content_type="application/json")


def _user_to_change(context: RequestContext) -> str:
    if "user" in context.request.query and context.user == SHARED:  # such as an unset variable in a script
        raise RequestError(HTTPStatus.BAD_REQUEST, "user is empty; leave it out to mean the shared model.")
    return context.user


def _senders(context: RequestContext) -> list[str]:
    if not (found := [context.clean(each) for each in context.request.query.getall("sender", [])]):
        raise RequestError(HTTPStatus.BAD_REQUEST, "sender is missing.")
    return found


async def _message(context: RequestContext) -> bytes:
    if context.request.content_type in ("application/json", "multipart/form-data"):
        raise RequestError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Send the message itself as the body, as message/rfc822.")
    return as_mail("", await context.request.read())
