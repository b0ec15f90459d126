"""The JSON API, described in docs/web.md. A request's body is the message itself."""

from http import HTTPStatus

import msgspec
from aiohttp import web

from nbfilterd.common.domain import SCORER_NAMES, SHARED, Label
from nbfilterd.doors.web import actions
from nbfilterd.doors.web.context import RequestContext, RequestError, one_of


async def classify(context: RequestContext) -> web.Response:
    scorer = context.text("scorer") or None
    if scorer not in (None, *SCORER_NAMES):
        raise RequestError(HTTPStatus.BAD_REQUEST, f"scorer must be one of {', '.join(SCORER_NAMES)}.")
    return answer(await context.run(actions.explain_for, context, await _message(context), scorer))


async def learn(context: RequestContext) -> web.Response:
    label = one_of(Label, "label", context.text("label"))
    if "user" in context.request.query and context.user == SHARED:  # such as an unset variable in a script
        raise RequestError(HTTPStatus.BAD_REQUEST, "user is empty; leave it out to mean the shared model.")
    outcome = await actions.learn(context, await _message(context), label)
    return answer({"outcome": outcome, "label": label, "user": context.user or None})


def answer(value: object, status: HTTPStatus = HTTPStatus.OK) -> web.Response:
    return web.Response(status=status, body=msgspec.json.encode(value) + b"\n", content_type="application/json")


async def _message(context: RequestContext) -> bytes:
    if context.request.content_type in ("application/json", "multipart/form-data"):
        raise RequestError(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Send the message itself as the body, as message/rfc822.")
    return actions.as_mail("", await context.request.read())
