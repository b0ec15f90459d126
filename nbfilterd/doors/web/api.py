"""The JSON API, described in docs/web.md. A request's body is the message itself."""

from http import HTTPStatus

import msgspec
from aiohttp import web

from nbfilterd.common.domain import SCORER_NAMES, SHARED, Label
from nbfilterd.doors.web import actions
from nbfilterd.doors.web.context import Refusal, RequestContext, one_of


async def classify(visit: RequestContext) -> web.Response:
    scorer = visit.text("scorer") or None
    if scorer not in (None, *SCORER_NAMES):
        raise Refusal(HTTPStatus.BAD_REQUEST, f"scorer must be one of {', '.join(SCORER_NAMES)}.")
    return answer(await visit.desk.run(actions.explain_for, visit, await _message(visit), scorer))


async def learn(visit: RequestContext) -> web.Response:
    label = one_of(Label, "label", visit.text("label"))
    if "user" in visit.request.query and visit.user == SHARED:  # such as an unset variable in a script
        raise Refusal(HTTPStatus.BAD_REQUEST, "user is empty; leave it out to mean the shared model.")
    outcome = await actions.learn(visit, await _message(visit), label)
    return answer({"outcome": outcome, "label": label, "user": visit.user or None})


def answer(value: object, status: HTTPStatus = HTTPStatus.OK) -> web.Response:
    return web.Response(status=status, body=msgspec.json.encode(value) + b"\n", content_type="application/json")


async def _message(visit: RequestContext) -> bytes:
    if visit.request.content_type in ("application/json", "multipart/form-data"):
        raise Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "Send the message itself as the body, as message/rfc822.")
    return actions.as_mail("", await visit.request.read())
